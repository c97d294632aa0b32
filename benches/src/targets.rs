//! A file of targets, and which of them a run has missed.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::row::Row;
use crate::workload::{Kind, Workload};

/// A line of the file, which may have other columns too.
#[derive(Debug, Deserialize)]
struct Line {
    #[serde(default)]
    group: String,
    workload: String,
    heap_mib: u32,
    unit: Unit,
    target: f64,
    /// The most requests that may be refused.
    #[serde(default)]
    refused_today: Option<f64>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
enum Unit {
    #[serde(rename = "us", alias = "µs")]
    Microseconds,
    #[serde(rename = "ns")]
    Nanoseconds,
    #[serde(rename = "% of heap")]
    PercentOfHeap,
    #[serde(rename = "% refused")]
    PercentRefused,
}

#[derive(Debug)]
pub struct Target {
    pub workload: Workload,
    line: Line,
}

/// The targets whose group or workload a filter names, or all if there is no filter.
pub fn read(path: &Path, filters: &[String]) -> Result<Vec<Target>> {
    let lines: Result<Vec<Line>, _> = (csv::ReaderBuilder::new().trim(csv::Trim::All))
        .from_path(path)
        .and_then(|mut reader| reader.deserialize().collect());
    let mut lines = lines.with_context(|| {
        let columns = "workload, heap_mib, unit and target";
        format!("{} is not a UTF-8 table with commas between {columns}", path.display())
    })?;
    ensure!(!lines.is_empty(), "{} has no targets", path.display());
    let names = |filter: &String, line: &Line| [&line.group, &line.workload].contains(&filter);
    for filter in filters {
        let is_known = lines.iter().any(|line| names(filter, line));
        ensure!(is_known, "{} has no group or workload named {filter:?}", path.display());
    }
    lines.retain(|line| filters.is_empty() || filters.iter().any(|filter| names(filter, line)));
    let target = |line: Line| {
        Ok(Target { workload: format!("{}@{}", line.workload, line.heap_mib).parse()?, line })
    };
    lines.into_iter().map(target).collect()
}

impl Target {
    /// Says how the row misses this target, if it does.
    pub fn miss(&self, row: &Row) -> Option<String> {
        let Line { unit, target, refused_today, .. } = self.line;
        let time = row.warm_us().or(row.figure_us);
        let figure = match unit {
            Unit::Microseconds => time,
            Unit::Nanoseconds => time.map(|time| 1e3 * time),
            Unit::PercentOfHeap => row.utilisation.map(|share| 100.0 * share),
            Unit::PercentRefused => row.refused_percent,
        };
        let needs_refusals =
            matches!(self.workload.kind, Kind::Application(it) if it.needs_refusals());
        let (nulls, allowed) = (row.nulls.unwrap_or(0.0), refused_today.unwrap_or(0.0));
        let is_met =
            |figure| if unit == Unit::PercentOfHeap { figure >= target } else { figure <= target };
        match figure {
            _ if !row.is_ok() => Some(row.status.clone()),
            None => Some(format!("it has no figure in {unit}")),
            Some(figure) if !is_met(figure) => {
                Some(format!("{} {unit}, and the target is {target}", (figure * 1e3).round() / 1e3))
            }
            _ if time.is_some() && !needs_refusals && nulls > allowed => {
                Some(format!("{nulls} refused, and {allowed} may be"))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Microseconds => "µs",
            Self::Nanoseconds => "ns",
            Self::PercentOfHeap => "% of the heap",
            Self::PercentRefused => "% refused",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "group,workload,heap_mib,unit,peer,refused_today,target";

    fn parse(text: &str, filters: &[&str]) -> Result<Vec<Target>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read(file.path(), &filters.iter().map(|&it| it.into()).collect::<Vec<_>>())
    }

    #[test]
    fn a_row_misses_by_its_figure_its_refusals_or_its_status() {
        let ok = Row { nulls: Some(3.0), ..Row::new("a", "", "ok") };
        let timed = Row { figure_us: Some(2.0), ..ok.clone() };
        let filled = Row { utilisation: Some(0.5), ..ok.clone() };
        let refused = Row { refused_percent: Some(0.001), ..ok };
        let failed = Row { status: "timeout:run".into(), ..timed.clone() };
        for (line, row, miss) in [
            ("solo-8-8,1,us,,3,2", &timed, None),
            ("solo-8-8,1,ns,,3,1999", &timed, Some("2000 ns, and the target is 1999")),
            ("solo-8-8,1,us,,2,2", &timed, Some("3 refused, and 2 may be")),
            ("solo-8-8,1,us,,3,2", &failed, Some("timeout:run")),
            ("gaps-8-8,1,us,,0,2", &timed, None),
            ("fill-8-8,1,% of heap,,0,50", &filled, None),
            ("fill-8-8,1,% of heap,,0,51", &filled, Some("50 % of the heap, and the target is 51")),
            ("fill-8-8,1,us,,0,51", &filled, Some("it has no figure in µs")),
            (
                "steady-8-8-8,1,% refused,,,0",
                &refused,
                Some("0.001 % refused, and the target is 0"),
            ),
        ] {
            let targets = parse(&format!("{HEADER}\ng,{line}"), &[]).unwrap();
            assert_eq!(targets[0].miss(row).as_deref(), miss, "{line}");
        }
    }

    #[test]
    fn a_spreadsheets_file_is_read_and_filtered() {
        let text = format!(
            "\u{feff}{HEADER}\r\na, mixed ,32,us,\"x, y\",0,1\r\nb,large,8,µs,,0,1\r\n\r\n"
        );
        let names = |filters| -> Vec<_> {
            parse(&text, filters).unwrap().into_iter().map(|it| it.workload.name).collect()
        };
        assert_eq!(names(&[]), ["mixed@32", "large@8"]);
        assert_eq!([names(&["a"]), names(&["large"])], [["mixed@32"], ["large@8"]]);
    }

    #[test]
    fn a_bad_file_is_refused_with_its_cause() {
        for (text, filter, cause) in [
            ("", "a", "has no targets"),
            ("workload;heap_mib;unit;target\nmixed;1;us;1", "mixed", "with commas"),
            ("workload,heap_mib,unit,target\nmixed,1,ms,1", "mixed", "unknown variant `ms`"),
            ("workload,heap_mib,unit,target\nmixd,1,us,1", "mixd", "no workload is named"),
            ("workload,heap_mib,unit,target\nmixed,1,us,1", "waves", "no group or workload named"),
        ] {
            let message = format!("{:#}", parse(text, &[filter]).unwrap_err());
            assert!(message.contains(cause), "{message}");
        }
    }
}
