//! The workloads' names and parameters.

use std::str::FromStr;

use anyhow::{Error, bail};
use warpheap_bench_applications::{Application, names};

const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;
/// The threads of most timed launches.
pub const THREADS: u32 = 1 << 20;

/// A workload and the name that its rows carry.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub name: String,
    pub heap_bytes: usize,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Timed(Timed),
    Capacity(Capacity),
    Application(Application),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timed {
    Waves { shape: Shape, count: u32, bytes: u32 },
    Floor { shape: Shape, count: u32 },
    Churn,
    Crowded { percent: u32 },
    Access { plain_array: bool },
}

/// Names a `Pattern` at run time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Fixed,
    Mixed,
    Shuffled,
    Sparse,
    Large,
    Frames,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Capacity {
    Fill { bytes: u32 },
    Reuse,
    Sweep,
    Aged,
    SmallHeap,
}

/// What runs unless a filter says otherwise.
pub fn standard_names() -> Vec<String> {
    let listed = "fixed-16 fixed-64 fixed-256 fixed-1024 fixed-4096 mixed shuffled sparse churn large frames \
                  floor-fixed floor-sparse floor-large floor-frames big-heap many-large access floor-access \
                  crowded-50 crowded-90 crowded-99 fill-16 fill-48 fill-1040 fill-7200 fill-7952 fill-66560 \
                  reuse aged small-heap sweep";
    let scaling = (10..=24).step_by(2).map(|shift| format!("scaling-{}", 1 << shift));
    let applications = names::standard().map(String::from);
    listed.split_whitespace().map(String::from).chain(scaling).chain(applications).collect()
}

/// The workloads that a filter names: itself, a group such as `survivors`, or a whole family such
/// as `fixed`.
pub fn select(filter: &str) -> Result<Vec<Workload>, Error> {
    if let Some(group) = names::group(filter) {
        return group.into_iter().map(str::parse).collect();
    }
    let mut family = standard_names();
    family.retain(|name| name.strip_prefix(filter).is_some_and(|rest| rest.starts_with('-')));
    match filter.parse() {
        Err(_) if !family.is_empty() => family.iter().map(|name| name.parse()).collect(),
        itself => Ok(vec![itself?]),
    }
}

impl FromStr for Workload {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        if let Some((application, heap_bytes)) = names::parse(name)? {
            let kind = Kind::Application(application);
            return Ok(Self { name: name.into(), heap_bytes, kind });
        }
        let (bare, named_heap_bytes) = names::split_heap(name)?;
        let timed = |timed| (8 * GIB, Kind::Timed(timed));
        let waves = |shape, count, bytes| timed(Timed::Waves { shape, count, bytes });
        let floor = |shape, count| timed(Timed::Floor { shape, count });
        let capacity = |capacity| (2 * GIB, Kind::Capacity(capacity));
        let numbered =
            bare.rsplit_once('-').and_then(|(family, number)| Some((family, number.parse().ok()?)));
        let (heap_bytes, kind) = match (bare, numbered) {
            (_, Some(("fixed", bytes @ 1..))) => waves(Shape::Fixed, THREADS, bytes),
            (_, Some(("scaling", count @ 1..=0x400_0000))) => waves(Shape::Fixed, count, 64),
            (_, Some(("fill", bytes @ 1..))) => capacity(Capacity::Fill { bytes }),
            (_, Some(("crowded", percent @ ..=100))) => {
                (GIB, Kind::Timed(Timed::Crowded { percent }))
            }
            ("mixed", _) => waves(Shape::Mixed, THREADS, 0),
            ("shuffled", _) => waves(Shape::Shuffled, THREADS, 64),
            ("sparse", _) => waves(Shape::Sparse, THREADS / 32, 256),
            ("large", _) => waves(Shape::Large, 4096, 0),
            ("frames", _) => waves(Shape::Frames, 1 << 17, 7200),
            ("many-large", _) => waves(Shape::Fixed, 27_000, 256_000),
            ("big-heap", _) => (64 * GIB, waves(Shape::Fixed, THREADS, 64).1),
            ("churn", _) => timed(Timed::Churn),
            ("access", _) => timed(Timed::Access { plain_array: false }),
            ("floor-access", _) => timed(Timed::Access { plain_array: true }),
            ("floor-fixed", _) => floor(Shape::Fixed, THREADS),
            ("floor-sparse", _) => floor(Shape::Sparse, THREADS / 32),
            ("floor-large", _) => floor(Shape::Large, 4096),
            ("floor-frames", _) => floor(Shape::Frames, 1 << 17),
            ("reuse", _) => capacity(Capacity::Reuse),
            ("sweep", _) => capacity(Capacity::Sweep),
            ("aged", _) => capacity(Capacity::Aged),
            ("small-heap", _) => (8 * MIB, Kind::Capacity(Capacity::SmallHeap)),
            _ => bail!(
                "no workload is named {name:?}; the standard ones are {}; {}",
                standard_names().join(", "),
                names::help()
            ),
        };
        Ok(Self { name: name.into(), heap_bytes: named_heap_bytes.unwrap_or(heap_bytes), kind })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_names_a_family_or_any_one_size() {
        assert_eq!(select("fixed").unwrap().len(), 5);
        let [workload] = &select("fill-12345").unwrap()[..] else { panic!("one workload") };
        assert_eq!(workload.kind, Kind::Capacity(Capacity::Fill { bytes: 12_345 }));
    }

    #[test]
    fn a_name_that_begins_longer_ones_is_only_itself() {
        for name in ["churn", "fill-8", "fill-8-4096"] {
            let names: Vec<_> = select(name).unwrap().into_iter().map(|found| found.name).collect();
            assert_eq!(names, [name]);
        }
    }

    #[test]
    fn any_name_can_set_its_heap() {
        for name in ["fixed-64@32", "sweep@32", "fill-48@32", "steady-8-64-50@32"] {
            assert_eq!(select(name).unwrap()[0].heap_bytes, 32 * MIB, "{name}");
        }
    }

    #[test]
    fn every_standard_name_selects_itself() {
        for name in standard_names() {
            assert_eq!(select(&name).unwrap()[0].name, name);
        }
    }

    #[test]
    fn an_unknown_name_is_refused_with_the_known_ones() {
        for name in ["fixed-0", "fixed-x", "crowded-101", "fix", ""] {
            assert!(select(name).unwrap_err().to_string().contains("fixed-16, "), "{name}");
        }
    }
}
