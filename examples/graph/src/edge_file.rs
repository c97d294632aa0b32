//! Reads edge lists as graph collections publish them and as spreadsheets save them.

use std::sync::LazyLock;

use csv::{ReaderBuilder, StringRecord, Trim};
use regex::Regex;

use crate::edge_list::EdgeList;

/// What a header may call the two ends of an edge.
const COLUMN_NAMES: [[&str; 2]; 3] = [["source", "target"], ["from", "to"], ["src", "dst"]];
/// Two ids at the start of a line, without quotes.
static BARE_IDS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(\+?\d+)(?:\s*,\s*|\s+)(\+?\d+)(?:$|[\s,])").unwrap());
/// Two numbers of which one has its thousands set apart, and would be taken for two.
static GROUPED_IDS: LazyLock<Regex> = LazyLock::new(|| {
    let grouped = r"\d{1,3}(?:[,\u00a0\u202f]\d{3})+";
    Regex::new(&format!(r"^{grouped}[ \t]+\d|^\d+[ \t]+{grouped}(?:$|\s)")).unwrap()
});

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {number}: {problem}, but found {text:?}")]
pub struct BadLine {
    number: usize,
    problem: Problem,
    text: String,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum Problem {
    #[error("expected two vertex ids, which are whole numbers from 0")]
    Ids,
    #[error("expected a header of two columns, or with columns named source and target")]
    Header,
    #[error("expected an edge, as only one line may be a header (a title needs # before it)")]
    SecondHeader,
    #[error("expected each quote to close on its line")]
    Quote,
}

pub fn parse(bytes: &[u8]) -> Result<EdgeList, BadLine> {
    let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n");
    let lines = data_lines(&text);
    let (table, delimiter) = as_table(&lines);
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .delimiter(delimiter)
        .from_reader(table.as_bytes());

    let (mut list, mut columns, mut row) = (EdgeList::default(), [0, 1], StringRecord::new());
    let mut has_header = false;
    for (index, (number, line)) in lines.iter().enumerate() {
        let bad =
            |problem| BadLine { number: *number, problem, text: line.chars().take(60).collect() };
        reader.read_record(&mut row).expect("text in memory, in rows of any length");
        if reader.position().line() > index as u64 + 2 {
            return Err(bad(Problem::Quote));
        }
        match columns.map(|column| row.get(column)?.parse().ok()) {
            [Some(from), Some(to)] => list.push([from, to]),
            _ if index == 0 && lines.len() > 1 && is_header(&row) => {
                columns = columns_in(&row).ok_or_else(|| bad(Problem::Header))?;
                has_header = true;
            }
            _ if index == 1 && has_header && is_header(&row) => {
                return Err(bad(Problem::SecondHeader));
            }
            _ if line.matches('"').count() % 2 == 1 => return Err(bad(Problem::Quote)),
            _ => return Err(bad(Problem::Ids)),
        }
    }
    Ok(list)
}

/// The lines that are neither comments nor empty rows, with their numbers.
fn data_lines(text: &str) -> Vec<(usize, &str)> {
    let has_data =
        |line: &str| !line.starts_with(['#', '%']) && line.contains(|c| !",;\" \t".contains(c));
    (1..)
        .zip(text.split(['\n', '\r']).map(str::trim))
        .filter(|(_, line)| has_data(line))
        // The first numbers of such a file are the matrix's size.
        .skip(usize::from(text.starts_with("%%MatrixMarket")))
        .collect()
}

/// The lines as one CSV text, and its delimiter.
fn as_table(lines: &[(usize, &str)]) -> (String, u8) {
    // The first line may be a header, with anything in its names.
    let sample = lines.get(1).or(lines.first()).map_or("", |(_, line)| line);
    if sample.split_once(';').is_some_and(|(id, _)| !id.trim().contains([',', ' ', '\t'])) {
        return (lines.iter().flat_map(|(_, line)| [line, "\n"]).collect(), b';');
    }
    // Without a header the ids come first, and what follows them need not be CSV.
    let has_no_header = lines.first().is_some_and(|(_, line)| BARE_IDS.is_match(line));
    let as_row = |line| match BARE_IDS.captures(line) {
        Some(ids) if has_no_header && !GROUPED_IDS.is_match(line) => [&ids[1], &ids[2]].join(","),
        _ => with_commas(line),
    };
    (lines.iter().map(|(_, line)| as_row(line) + "\n").collect(), b',')
}

/// A line whose columns are set apart by white space, as one with commas. Others stay as they are.
fn with_commas(line: &str) -> String {
    let words: Vec<_> = line.split_ascii_whitespace().collect();
    match words[..] {
        [first, second, ..] if !first.contains(',') && !second.starts_with(',') => {
            // A comma within a word, as in 1,234, must not start a column.
            words.iter().map(|word| word.replace(',', " ")).collect::<Vec<_>>().join(",")
        }
        _ => line.into(),
    }
}

fn is_header(row: &StringRecord) -> bool {
    row.iter().all(|name| name.parse::<f64>().is_err())
}

/// With more than two columns, the first may be a row number.
fn columns_in(header: &StringRecord) -> Option<[usize; 2]> {
    let find = |name| header.iter().position(|column| column.eq_ignore_ascii_case(name));
    let named = COLUMN_NAMES.iter().find_map(|[from, to]| Some([find(from)?, find(to)?]));
    named.or(header.iter().skip(2).all(str::is_empty).then_some([0, 1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_accepted_form_gives_the_same_edges() {
        let plain = parse(b"10 20\n20 18446744073709551615\n").unwrap();
        assert_eq!(plain.edges, [[0, 1], [1, 2]]);
        for text in [
            "\u{feff}# a\r\n\r\n10\t20\r\n % b,\"\r\n20\tMAX",
            "10,20,0.5,x\n  20 , MAX ,\n",
            "%%MatrixMarket matrix coordinate\n% a\n4 5 2\n10 20\n20 MAX\n",
            "7 7\n10   20 # why; so\n20,MAX,3,4\n",
            "10,20,\"a\n20,MAX,\"b\n",
            "10 20,0.5\n20,MAX # why\n",
            "10\u{a0}20\n+20\u{3000}MAX\u{3000}1\n",
            "source,target\n10,20\n,,\n20,MAX\n,,\n",
            "first node;second node\r10;20;0,5\r;;\r20;MAX\r",
            "\"10\",\"20\",\"a, b\"\n\"20\"\t\"MAX\"\n",
            ",Source,weight,Target\n0,10,7,20\n1,20,7,MAX\n",
        ] {
            let text = text.replace("MAX", &u64::MAX.to_string());
            let utf16 = ["\u{feff}", text.trim_start_matches('\u{feff}')].concat();
            let utf16: Vec<_> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
            assert_eq!(parse(text.as_bytes()).unwrap(), plain, "{text:?}");
            assert_eq!(parse(&utf16).unwrap(), plain, "{text:?} as UTF-16");
        }
    }

    #[test]
    fn a_bad_line_is_named_by_its_number() {
        let fails_at = |number, text: &str, problem| {
            let line = text.lines().nth(number - 1).unwrap().into();
            assert_eq!(parse(text.as_bytes()), Err(BadLine { number, problem, text: line }));
        };
        for line in [
            "5",
            "a b",
            "1 -2",
            "1,,2",
            "1.5 2",
            "5\t1,234",
            "1,234\t5",
            "5\t1\u{a0}234",
            "1 18446744073709551616",
            "\"1,234\",5",
            "\"1 234\",\"2 345\"",
        ] {
            fails_at(3, &format!("# title\n1 2\n{line}\n"), Problem::Ids);
        }
        fails_at(3, "1;2\n3;4\n1 234;2 345\n", Problem::Ids);
        fails_at(1, "1.5 2\n3 4\n", Problem::Ids);
        fails_at(1, "ann bob\n", Problem::Ids);
        fails_at(1, "row,a,b\n0,1,2\n", Problem::Header);
        fails_at(2, "Votes\nsource,target\n1,2\n", Problem::SecondHeader);
        fails_at(2, "from,to\n3,4,\"a\n5,6\n", Problem::Quote);
        fails_at(2, "1,2,\"a note\nof two lines\"\n5,6\n", Problem::Quote);
    }
}
