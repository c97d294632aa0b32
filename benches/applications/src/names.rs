//! The workloads' names: a family, its numbers, and perhaps a heap size, as in `fill-8-4096@32`.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};

use crate::application::BLOCK_THREADS;
use crate::{Application, Sizes, Trial};

const MIB: usize = 1 << 20;
/// The bound on sizes and counts, so that the sum of two has 32 bits.
const MOST: u32 = 1 << 30;
/// The launches after which nearly every block has been replaced.
const AGEING: u32 = 40;

/// The standard workloads, in groups that a filter can name.
pub const GROUPS: [(&str, &str); 8] = [
    (
        "applications",
        "churn-16384-7952-7952-128 lists-24-64 grow-4096 churn-262144-24-24-1 \
         churn-131072-16-8192-1 churn-32768-4096-65536-1 churn-8192-65536-524288-1 \
         wave-317952-8-131072-1 wave-48256-8-1048576-32 gaps-131072-262144",
    ),
    (
        "survivors",
        "shift-256-4096-10-64-256 shift-256-4096-10-4096-32768 shift-256-256-1-1024-1024 \
         shift-64-512-5-512-4096 shift-256-4096-10-64-256@32 shift-256-4096-10-4096-32768@32 \
         shift-64-512-5-512-4096@32",
    ),
    (
        "steady",
        "steady-8-4096-90 steady-8-131072-70 steady-4096-1048576-80 steady-8-1048576-75 \
         steady-8-131072-70@256",
    ),
    ("mixed-fills", "fill-8-4096 fill-8-65536 fill-8-1048576 fill-8-4096@8 fill-8-4096@1"),
    (
        "latency",
        "slowest-48000-8-1048576-50 slowest-48000-8-1048576-70@71680 gaps-131072-262144@65536 \
         holes-256-4096-10-131072-64-256 single-1073741824 extend-16777216-65536",
    ),
    ("lone-lanes", "solo-16-512 apart-65536-16-512"),
    (
        "ageing",
        "turnover-64-64-85@256 turnover-7952-7952-85@4096 turnover-8-4096-80 \
         temps-8-4096-60-131072 room-16-4096-10 newroom-16-4096-70",
    ),
    (
        "cliffs",
        "turnover-8-4096-85 temps-8-4096-85-131072 tight-7952-93-32768 after-256-4096-10-131072 \
         refuse-16-4096-50 starve-16-4096-90",
    ),
];

/// The form of each family's names, and the MiB of its heap unless a name says otherwise.
const FAMILIES: [(&str, usize); 22] = [
    ("wave-BLOCKS-LOW-HIGH-EVERY", 8192),
    ("churn-THREADS-LOW-HIGH-EVERY", 16_384),
    ("lists-BYTES-NODES", 16_384),
    ("grow-BYTES", 16_384),
    ("gaps-BYTES-ASKED", 8192),
    ("fill-LOW-HIGH", 1024),
    ("shift-LOW-HIGH-KEEP-LOW-HIGH", 1024),
    ("steady-LOW-HIGH-PERCENT", 4096),
    ("slowest-THREADS-LOW-HIGH-PERCENT", 8192),
    ("holes-LOW-HIGH-KEEP-REQUESTS-LOW-HIGH", 1024),
    ("single-BYTES", 8192),
    ("extend-BYTES-MORE", 8192),
    ("solo-LOW-HIGH", 1024),
    ("apart-THREADS-LOW-HIGH", 1024),
    ("tight-BYTES-PERCENT-THREADS", 1024),
    ("after-LOW-HIGH-KEEP-THREADS", 1024),
    ("turnover-LOW-HIGH-PERCENT", 1024),
    ("temps-LOW-HIGH-PERCENT-THREADS", 1024),
    ("refuse-LOW-HIGH-PERCENT", 1024),
    ("starve-LOW-HIGH-PERCENT", 1024),
    ("room-LOW-HIGH-PERCENT", 1024),
    ("newroom-LOW-HIGH-PERCENT", 1024),
];

/// The names in every group.
pub fn standard() -> impl Iterator<Item = &'static str> {
    GROUPS.iter().flat_map(|(_, names)| names.split_whitespace())
}

/// The names in a group, if there is such a group.
pub fn group(name: &str) -> Option<Vec<&'static str>> {
    let (_, names) = GROUPS.iter().find(|(group, _)| *group == name)?;
    Some(names.split_whitespace().collect())
}

/// The forms and the groups, for an error message.
pub fn help() -> String {
    let (forms, groups) = (FAMILIES.map(|(form, _)| form), GROUPS.map(|(group, _)| group));
    format!(
        "the forms are {}; the groups are {}; @MIB after a name sets the heap's size",
        forms.join(", "),
        groups.join(", ")
    )
}

/// A name without its `@MIB`, and that size in bytes.
pub fn split_heap(name: &str) -> Result<(&str, Option<usize>)> {
    let Some((bare, mib)) = name.split_once('@') else { return Ok((name, None)) };
    let mib = mib.parse().ok().filter(|mib| (1..=1 << 20).contains(mib));
    let mib: usize =
        mib.with_context(|| format!("in {name:?}, @ needs a number of MiB from 1 to 1048576"))?;
    Ok((bare, Some(mib * MIB)))
}

/// The workload of a name and the bytes of its heap, or `None` if the name has no family's form.
pub fn parse(name: &str) -> Result<Option<(Application, usize)>> {
    let (bare, heap_bytes) = split_heap(name)?;
    let words: Vec<_> = bare.split('-').collect();
    let has_form = |form: &str| {
        form.split('-').next() == Some(words[0]) && form.split('-').count() == words.len()
    };
    let Some((form, mib)) = FAMILIES.iter().find(|(form, _)| has_form(form)) else {
        return Ok(None);
    };
    let mut numbers = Numbers(form.split('-').zip(words.iter().copied()).skip(1));
    let application =
        numbers.application(words[0]).with_context(|| format!("{name:?} is not a valid {form}"))?;
    let heap_bytes = heap_bytes.unwrap_or(mib * MIB);
    ensure!(
        application.entries(heap_bytes) <= MOST as usize,
        "{name:?} would keep track of over {MOST} blocks; name a smaller heap or larger sizes"
    );
    Ok(Some((application, heap_bytes)))
}

/// The words of a name that are yet to be read, each after its label in the form.
struct Numbers<I>(I);

impl<'a, I: Iterator<Item = (&'a str, &'a str)>> Numbers<I> {
    fn application(&mut self, family: &str) -> Result<Application> {
        Ok(match family {
            "wave" => {
                let (blocks, sizes, every) = self.launch()?;
                Application::Wave { blocks, sizes, every }
            }
            "churn" => {
                let (threads, sizes, every) = self.launch()?;
                Application::Churn { threads, sizes, every }
            }
            "lists" => Application::Lists {
                node_bytes: self.within(8..=MOST)?,
                most_nodes: self.within(1..=MOST / 4)?,
            },
            "grow" => Application::Grow { most_bytes: self.within(16..=MOST / 2)? },
            "gaps" => Application::Gaps { bytes: self.size()?, asked: self.size()? },
            "fill" => Application::Fill { sizes: self.sizes()? },
            "shift" => Application::Shift {
                first: self.sizes()?,
                keep_percent: self.within(0..=100)?,
                then: self.sizes()?,
            },
            "steady" => self.aged(300, |_| Ok(Trial::Refusals))?,
            "turnover" => self.aged(AGEING, |_| Ok(Trial::Turnover))?,
            "temps" => self.aged(AGEING, |it| Ok(Trial::Temporaries { threads: it.threads()? }))?,
            "refuse" => self.aged(AGEING, |_| Ok(Trial::Refuse))?,
            "starve" => self.aged(0, |_| Ok(Trial::Starve))?,
            "room" => self.aged(AGEING, |_| Ok(Trial::Room))?,
            "newroom" => self.aged(0, |_| Ok(Trial::Room))?,
            "slowest" => {
                let threads = self.within(1..=MOST)?;
                self.aged(0, |_| Ok(Trial::Slowest { threads }))?
            }
            "solo" => Application::Solo { sizes: self.sizes()? },
            "apart" => Application::Apart { threads: self.threads()?, sizes: self.sizes()? },
            "tight" => Application::Tight {
                bytes: self.size()?,
                percent: self.within(1..=100)?,
                threads: self.threads()?,
            },
            "after" => Application::After {
                first: self.sizes()?,
                keep_percent: self.within(0..=100)?,
                threads: self.threads()?,
            },
            "holes" => Application::Holes {
                first: self.sizes()?,
                keep_percent: self.within(0..=100)?,
                requests: self.within(1..=MOST)?,
                then: self.sizes()?,
            },
            "single" => Application::Single { bytes: self.within(4..=u32::MAX)? },
            "extend" => Application::Extend { bytes: self.size()?, more: self.within(1..=MOST)? },
            _ => unreachable!("{family} has a form and no parser"),
        })
    }

    fn aged(
        &mut self,
        launches: u32,
        trial: impl FnOnce(&mut Self) -> Result<Trial>,
    ) -> Result<Application> {
        let (sizes, percent) = (self.sizes()?, self.within(1..=100)?);
        Ok(Application::Aged { sizes, percent, launches, then: trial(self)? })
    }

    /// Rounded down to whole blocks.
    fn threads(&mut self) -> Result<u32> {
        Ok(self.within(BLOCK_THREADS..=MOST)? / BLOCK_THREADS * BLOCK_THREADS)
    }

    /// The threads that take part, their sizes, and their spacing.
    fn launch(&mut self) -> Result<(u32, Sizes, u32)> {
        let threads = self.threads()?;
        Ok((threads, self.sizes()?, self.within(1..=MOST / threads)?))
    }

    fn sizes(&mut self) -> Result<Sizes> {
        let low = self.size()?;
        Ok(Sizes { low, high: self.within(low..=MOST)? })
    }

    /// A block must hold a tag.
    fn size(&mut self) -> Result<u32> {
        self.within(4..=MOST)
    }

    fn within(&mut self, range: RangeInclusive<u32>) -> Result<u32> {
        let (label, word) = self.0.next().expect("a form has a label for each number");
        word.parse().ok().filter(|number| range.contains(number)).with_context(|| {
            format!("{label} must be from {} to {}, not {word:?}", range.start(), range.end())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_set_the_heap() {
        let (first, then) = (Sizes { low: 256, high: 4096 }, Sizes { low: 64, high: 256 });
        let shift = Application::Shift { first, keep_percent: 10, then };
        assert_eq!(parse("shift-256-4096-10-64-256").unwrap(), Some((shift, 1 << 30)));
        assert_eq!(parse("shift-256-4096-10-64-256@32").unwrap(), Some((shift, 32 << 20)));
    }

    #[test]
    fn the_standard_names_parse_and_cover_every_family() {
        assert!(standard().all(|name| parse(name).unwrap().is_some()));
        for (form, _) in FAMILIES {
            let family = form.split_inclusive('-').next().unwrap();
            assert!(standard().any(|name| name.starts_with(family)), "{form}");
        }
    }

    #[test]
    fn a_bad_number_is_named() {
        for (name, cause) in [
            ("fill-2-64", "LOW must be from 4 "),
            ("fill-64-8", "HIGH must be from 64 "),
            ("wave-100-8-8-1", "BLOCKS must be from 128 "),
            ("churn-128-8-8-0", "EVERY must be from 1 "),
            ("steady-8-64-x", "PERCENT must be from 1 to 100, not \"x\""),
            ("fill-8-64@0", "a number of MiB"),
            ("fill-4-4@65536", "name a smaller heap"),
        ] {
            let message = format!("{:#}", parse(name).unwrap_err());
            assert!(message.contains(cause), "{message}");
        }
    }
}
