use core::fmt;
use std::collections::BTreeMap;
use std::vec::Vec;

use crate::platform::Snapshot;
use crate::policy::{Contents, Survey};

/// How a heap's memory is used. `Display` prints it as a table.
///
/// Sizes are in bytes. A block counts with its size rounded up as the heap rounds it.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Report {
    /// The size of the data area, as far as the heap has it now. What is neither used nor free is what full slabs have
    /// left over.
    pub capacity: usize,
    /// In live blocks.
    pub used: usize,
    /// In no live block, and able to serve any size that fits.
    pub free: usize,
    /// The part of that in the free slots of slabs. `Scatter` gives them to their own size first,
    /// and to other sizes when nothing else has room.
    pub free_in_slots: usize,
    /// The longest free stretch, with the free slots that are part of it.
    pub largest_free_run: usize,
    /// The share of the free memory that lies outside that stretch, from 0 to 1.
    pub fragmentation: f64,
    /// The sizes of slot that are in use, ascending.
    pub classes: Vec<ClassUsage>,
    /// The number of blocks outside slabs: those too large for a slot, those that were put into
    /// a hole, and those whose slab has lent its holes.
    pub large_blocks: u64,
}

/// The slabs with one size of slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ClassUsage {
    /// The size of a slot.
    pub slot_bytes: usize,
    /// The number of slabs.
    pub slabs: u64,
    /// Their slots.
    pub slots: u64,
    /// How many of those are live.
    pub used_slots: u64,
}

impl Report {
    pub(super) fn of<C: Survey>(metadata: Snapshot<'_>, geometry: &C::Geometry) -> Self {
        let largest_free_run = C::largest_free_run(metadata, geometry);
        let (mut report, mut classes) =
            (Self { largest_free_run, ..Self::default() }, BTreeMap::new());
        C::survey(metadata, geometry, |stretch, contents| {
            report.capacity += stretch.len();
            report.large_blocks += u64::from(contents == Contents::Block);
            match contents {
                Contents::GivenBack => report.capacity -= stretch.len(),
                Contents::Free => report.free += stretch.len(),
                Contents::Block | Contents::Taken => report.used += stretch.len(),
                Contents::Slab { slot_bytes, slots, used } => {
                    let class = classes
                        .entry(slot_bytes)
                        .or_insert(ClassUsage { slot_bytes, ..ClassUsage::default() });
                    (class.slabs, class.slots, class.used_slots) =
                        (class.slabs + 1, class.slots + slots, class.used_slots + used);
                    report.used += used as usize * slot_bytes;
                    report.free_in_slots += (slots - used) as usize * slot_bytes;
                }
            }
        });
        report.free += report.free_in_slots;
        report.fragmentation =
            report.free.saturating_sub(largest_free_run) as f64 / report.free.max(1) as f64;
        Self { classes: classes.into_values().collect(), ..report }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [capacity, used, free, in_slots, run] =
            [self.capacity, self.used, self.free, self.free_in_slots, self.largest_free_run]
                .map(Bytes);
        writeln!(f, "{used} of {capacity} used; {free} free, of which {in_slots} in slots")?;
        write!(
            f,
            "largest free run {run}; fragmentation {:.0} %; {} blocks outside slabs",
            100.0 * self.fragmentation,
            self.large_blocks
        )?;
        if !self.classes.is_empty() {
            write!(f, "\n{:>10} {:>8} {:>12} {:>12}", "slot bytes", "slabs", "slots", "used")?;
        }
        self.classes.iter().try_for_each(|ClassUsage { slot_bytes, slabs, slots, used_slots }| {
            write!(f, "\n{slot_bytes:>10} {slabs:>8} {slots:>12} {used_slots:>12}")
        })
    }
}

/// A size, for people.
#[derive(Clone, Copy)]
pub(super) struct Bytes(pub usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.max(1).ilog2() / 10).min(4);
        let amount = (self.0 as f64 / (1u64 << (10 * power)) as f64 * 10.0).round() / 10.0;
        write!(f, "{amount} {}", ["B", "KiB", "MiB", "GiB", "TiB"][power as usize])
    }
}
