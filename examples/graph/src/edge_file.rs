//! Reads edge lists as graph collections publish them and as spreadsheets save them.

use std::sync::LazyLock;

use csv::{ReaderBuilder, StringRecord, Trim};
use regex::Regex;

use crate::edge_list::EdgeList;

/// What a header may call the two ends of an edge.
const COLUMN_NAMES: [[&str; 2]; 3] = [["source", "target"], ["from", "to"], ["src", "dst"]];
/// A row that starts with what a spreadsheet shows for a failed formula, and is no comment.
static FAILED_CELL: LazyLock<Regex> = LazyLock::new(|| {
    let cell = r"#(?:NV|\p{Lu}/\p{Lu}|[¡¿]?\p{Lu}[\p{Lu}\d/]*[!?])";
    Regex::new(&format!(r"^{cell}(?:$|\s*[,;\t]|\s+[\d#])")).unwrap()
});
/// The start of a matrix, with its numbers of rows and columns.
static MATRIX_SIZE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^%%MatrixMarket.*\n(?:\s*%.*\n)*\s*(\d+)\s+(\d+)").unwrap());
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
    let (mut has_header, second_side) = (false, u8::from(has_two_sides(&text)));
    for (index, (number, line)) in lines.iter().enumerate() {
        let bad =
            |problem| BadLine { number: *number, problem, text: line.chars().take(60).collect() };
        reader.read_record(&mut row).expect("text in memory, in rows of any length");
        if reader.position().line() > index as u64 + 2 {
            return Err(bad(Problem::Quote));
        }
        match columns.map(|column| id_in(row.get(column)?)) {
            [Some(from), Some(to)] => list.push([(0, from), (second_side, to)]),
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

/// Whether each column numbers vertices of its own, as in KONECT's bipartite graphs.
fn has_two_sides(text: &str) -> bool {
    let kind = text.strip_prefix('%').and_then(|rest| rest.split_whitespace().next());
    kind == Some("bip") || MATRIX_SIZE.captures(text).is_some_and(|size| size[1] != size[2])
}

/// Tables of floats write 1950 as 1950.0, but 1.000 may be a thousand.
fn id_in(cell: &str) -> Option<u64> {
    let (whole, zeros) = cell.split_once('.').unwrap_or((cell, ""));
    let is_whole = zeros.bytes().all(|digit| digit == b'0') && zeros.len() != 3;
    whole.parse().ok().filter(|_| is_whole)
}

/// The lines that are neither comments nor empty rows, with their numbers.
fn data_lines(text: &str) -> Vec<(usize, &str)> {
    let is_comment = |line: &str| line.starts_with(['#', '%']) && !FAILED_CELL.is_match(line);
    let has_data = |line: &str| !is_comment(line) && line.contains(|c| !",;\" \t".contains(c));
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
    // The names in a header may have spaces, so it is cut as the rows below it are.
    let header = lines.first().map_or("", |(_, line)| line);
    let header_row = match sample.chars().find(|c| ",\t ".contains(*c)) {
        _ if has_no_header || lines.len() == 1 => None,
        Some(',') if header.contains(',') => Some(header.to_owned()),
        Some('\t') if header.contains('\t') => Some(header.replace(',', " ").replace('\t', ",")),
        _ => None,
    };
    let as_row = |line| match BARE_IDS.captures(line) {
        Some(ids) if has_no_header && !GROUPED_IDS.is_match(line) => [&ids[1], &ids[2]].join(","),
        _ => with_commas(line),
    };
    let rows = lines[usize::from(header_row.is_some())..].iter().map(|(_, line)| as_row(line));
    (header_row.into_iter().chain(rows).map(|row| row + "\n").collect(), b',')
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
    row.iter().all(|name| name.parse::<f64>().is_err() && !FAILED_CELL.is_match(name))
}

/// With more than two columns, the first may be a row number.
fn columns_in(header: &StringRecord) -> Option<[usize; 2]> {
    let find = |name| header.iter().position(|column| column.eq_ignore_ascii_case(name));
    let named = COLUMN_NAMES.iter().find_map(|[from, to]| Some([find(from)?, find(to)?]));
    // Such as node_1 and node_2, or FromId and ToId. Later columns like that may be anything.
    let first = usize::from(header.get(0)?.is_empty());
    let [one, other] = [first, first + 1].map(|at| header.get(at).unwrap_or("").to_lowercase());
    let is_pair = |[from, to]: [&str; 2]| one.contains(from) && one.replace(from, to) == other;
    let paired = COLUMN_NAMES.into_iter().chain([["1", "2"]]).any(is_pair);
    let named = named.or(paired.then_some([first, first + 1]));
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
            "%%MatrixMarket matrix coordinate\n% a\n5 5 2\n10 20\n20 MAX\n",
            "7 7\n10   20 # why; so\n20,MAX,3,4\n",
            "10,20,\"a\n20,MAX,\"b\n",
            "10 20,0.5\n20,MAX # why\n",
            "10\u{a0}20\n+20\u{3000}MAX\u{3000}1\n",
            "source,target\n10,20\n,,\n20,MAX\n,,\n",
            "first node;second node\r10;20;0,5\r;;\r20;MAX\r",
            "\"10\",\"20\",\"a, b\"\n\"20\"\t\"MAX\"\n",
            "Node 1,Node 2\n10,20\n20,MAX\n",
            "Node 1\tNode 2\tweight, kg\n10\t20\t1\n20\tMAX\t1\n",
            "node_1,node_2,weight\n10,20,7\n20,MAX,7\n",
            ",FromId,ToId\n0,10.0,20.00\n1,20.0,MAX\n",
            "% sym unweighted\n#NODES 3\n#1 2\n10.0 20.0\n20 MAX\n",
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
    fn the_sides_of_a_bipartite_graph_share_no_vertex() {
        for start in ["% bip unweighted\n% 3 2 2", "%%MatrixMarket matrix coordinate\n% a\n2 3 3"] {
            let list = parse(format!("{start}\r\n1 1\r\n1 2\r\n2 1\r\n").as_bytes()).unwrap();
            assert_eq!(list.edges, [[0, 1], [0, 2], [3, 1]], "{start}");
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
            "1.000 2",
            "#N/A,5",
            "#DIV/0!\t5",
            "#REF! #REF!",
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
        fails_at(1, "#N/A,#N/A\n3,4\n", Problem::Ids);
        fails_at(1, "a,b,weight_1,weight_2\n1,2,3,4\n", Problem::Header);
        fails_at(1, "ann bob\n", Problem::Ids);
        fails_at(1, "row,a,b\n0,1,2\n", Problem::Header);
        fails_at(2, "Votes\nsource,target\n1,2\n", Problem::SecondHeader);
        fails_at(2, "from,to\n3,4,\"a\n5,6\n", Problem::Quote);
        fails_at(2, "1,2,\"a note\nof two lines\"\n5,6\n", Problem::Quote);
    }
}
