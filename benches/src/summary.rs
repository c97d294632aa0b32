//! The results for people: a Markdown table, or a line for each row.

use crate::row::Row;

/// The distinct values, in the order of their first appearance.
pub fn distinct<'a>(values: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = Vec::new();
    for value in values {
        if !seen.contains(&value) {
            seen.push(value);
        }
    }
    seen
}

/// A line for each workload, and a column for each allocator.
pub fn table(rows: &[Row]) -> String {
    let allocators = distinct(rows.iter().map(|row| row.allocator.as_str()));
    let mut lines = vec![
        [vec!["workload".into()], allocators.iter().map(|&name| name.into()).collect()].concat(),
    ];
    for workload in distinct(rows.iter().map(line_of)) {
        let cell = |allocator: &&str| {
            let matching =
                rows.iter().filter(|row| row.allocator == *allocator && line_of(row) == workload);
            // A failure if there is one, or else the sweep's worst size.
            let rank = |row: &&Row| if row.is_ok() { row.utilisation.unwrap_or(0.0) } else { -1.0 };
            matching
                .min_by(|a, b| rank(a).total_cmp(&rank(b)))
                .map_or(String::new(), figure_or_failure)
        };
        lines.push([vec![workload.into()], allocators.iter().map(cell).collect()].concat());
    }
    let width = |column: usize| {
        lines.iter().map(|line: &Vec<String>| line[column].chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..=allocators.len()).map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let render = |line: &Vec<String>| {
        let cells: Vec<_> =
            line.iter().zip(&widths).map(|(text, width)| format!("{text:width$}")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    lines.iter().map(render).collect()
}

fn line_of(row: &Row) -> &str {
    if row.workload.starts_with("sweep") { "sweep, worst size" } else { &row.workload }
}

/// A row on one line. One that failed still shows what it measured.
pub fn line(row: &Row) -> String {
    let number = |value: Option<f64>| value.map_or("-".into(), |value| value.to_string());
    let [heap, nulls, overlaps, allocating, freeing] =
        [row.heap_mib, row.nulls, row.overlaps, row.alloc_regs, row.free_regs].map(number);
    let (Row { allocator, workload, status, .. }, figure) = (row, figure(row));
    let grown = row.grown_mib.filter(|mib| *mib >= 1.0).map(|mib| format!("grew {mib:.0} MiB  "));
    let grown = grown.unwrap_or_default();
    format!(
        "{allocator} {workload:34} {heap:>5} MiB {figure:>17}  nulls {nulls:7} overlaps {overlaps}  \
         registers {allocating}/{freeing}  {grown}{status}"
    )
}

fn figure_or_failure(row: &Row) -> String {
    if row.is_ok() { figure(row) } else { row.status.clone() }
}

fn figure(row: &Row) -> String {
    if let Some(percent) = row.refused_percent {
        return format!("{percent:.4} % refused");
    }
    match (row.utilisation, row.warm_us().or(row.figure_us), row.cold_us()) {
        (Some(share), ..) => format!("{:.1} %", 100.0 * share),
        (_, Some(warm), _) => format!("{warm:.1} µs"),
        (.., Some(cold)) => format!("{cold:.1} µs (cold)"),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_the_figure_beside_a_failure() {
        let row = Row {
            heap_mib: Some(32.0),
            figure_us: Some(12.34),
            nulls: Some(5.0),
            overlaps: Some(0.0),
            alloc_regs: Some(40.0),
            ..Row::new("a", "grow-64@32", "invalid")
        };
        let words = line(&row).split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!(words, "a grow-64@32 32 MiB 12.3 µs nulls 5 overlaps 0 registers 40/- invalid");
    }

    #[test]
    fn it_shows_totals_failures_and_the_worst_of_a_sweep() {
        let rows = [
            Row { alloc_us: Some(20.0), free_us: Some(10.5), ..Row::new("a", "mixed", "ok") },
            Row { alloc_us: Some(1.0), ..Row::new("b", "mixed", "invalid") },
            Row { utilisation: Some(0.9), ..Row::new("a", "sweep-16", "ok") },
            Row { utilisation: Some(0.8), ..Row::new("a", "sweep-32", "ok") },
        ];
        let expected = "| workload          | a       | b       |\n\
                        | ----------------- | ------- | ------- |\n\
                        | mixed             | 30.5 µs | invalid |\n\
                        | sweep, worst size | 80.0 %  |         |\n";
        assert_eq!(table(&rows), expected);
    }
}
