//! Goes through an idle heap for its faults and leaks.

use core::iter;

use super::geometry::{Geometry, USED_UNITS};
use super::log::{self, Record};
use super::patterns;
use super::shadow::{Block, UNIT};
use crate::platform::Snapshot;
use crate::policy::Creation;
use crate::policy::fault::{Call, Fault, FaultKind, Leak};

/// What the shadow has at a unit.
enum Found {
    Live(Block),
    /// It was part of a block that has been freed.
    Freed(u32),
}

fn used_units<G>(metadata: Snapshot<'_>, geometry: &Geometry<G>) -> impl Iterator<Item = Found> {
    let (shadow, mut next) = (geometry.shadow, 0);
    let end = metadata.word(USED_UNITS).min(shadow.units.into()) as u32;
    iter::from_fn(move || {
        let (unit, word) = (next..end)
            .map(|unit| (unit, metadata.word(shadow.word(unit))))
            .find(|it| it.1 != 0)?;
        let live = Block::of_head(unit, word).filter(|block| block.is_live());
        next = live.map_or(unit + 1, |block| block.units().end);
        Some(live.map_or(Found::Freed(unit), Found::Live))
    })
}

pub fn live_blocks<G>(
    metadata: Snapshot<'_>,
    geometry: &Geometry<G>,
) -> impl Iterator<Item = Block> {
    used_units(metadata, geometry).filter_map(|found| match found {
        Found::Live(block) => Some(block),
        Found::Freed(_) => None,
    })
}

/// The calls that allocated and freed a block.
fn calls<G: bytemuck::Pod>(
    metadata: Snapshot<'_>,
    geometry: &Geometry<G>,
    block: Block,
    threads: [u32; 2],
) -> [Call; 2] {
    [0, 1].map(|index| Call {
        thread: threads[index].checked_sub(1).map(u64::from),
        line: geometry.sites().line(|word| metadata.word(word), block.sites()[index]),
    })
}

pub fn faults<C: Creation>(
    metadata: Snapshot<'_>,
    geometry: &Geometry<C::Geometry>,
    data: &dyn Fn(usize) -> u64,
    visit: &mut dyn FnMut(Fault),
    live: &mut dyn FnMut(Leak),
) {
    let (base, shadow) = (metadata.data_address(), geometry.shadow);
    let (read, chunk) = (|word| metadata.word(word), &|at| [data(at), data(at + 8)]);
    let mut report = |Record { kind, address, block, threads, call }| {
        let calls = block.map(|block| (block, calls(metadata, geometry, block, threads)));
        visit(Fault {
            kind,
            address,
            block: block.map(|block| base + block.start..base + block.end()),
            thread: call.map(|(thread, _)| thread),
            line: call.and_then(|(_, site)| geometry.sites().line(read, site)),
            allocated: calls.map(|(_, [allocated, _])| allocated),
            freed: calls.filter(|(block, _)| !block.is_live()).map(|(_, [_, freed])| freed),
        });
    };
    log::records(read).for_each(&mut report);

    // Kernels look at guards and poison only as memory changes hands.
    let mut found = |kind, offset, block: Option<Block>| {
        let threads = block.map_or([0; 2], |block| shadow.threads(read, block));
        report(Record { kind, address: base + offset, block, threads, call: None });
    };
    let mut latest = None;
    for unit in used_units(metadata, geometry) {
        match unit {
            Found::Live(block) => {
                let broken = patterns::find_broken_guards(chunk, block).into_iter().flatten();
                broken.for_each(|(kind, offset)| found(kind, offset, Some(block)));
                let [allocated, _] = calls(metadata, geometry, block, shadow.threads(read, block));
                live(Leak { block: base + block.start..base + block.end(), allocated });
            }
            Found::Freed(unit) if C::LEAVES_DATA_ALONE => {
                let Some(offset) = patterns::find_damage(chunk, unit, 0) else { continue };
                let block = shadow.look_up(read, offset);
                let start = block.map(|block| block.start);
                // One fault for each block. Where that is not known, for each stretch of damage.
                let is_new =
                    |(last, its_start)| its_start != start || block.is_none() && last + 1 != unit;
                if latest.replace((unit, start)).is_none_or(is_new) {
                    found(FaultKind::WriteAfterFree, offset, block);
                }
            }
            Found::Freed(_) => {}
        }
    }
    if !C::LEAVES_DATA_ALONE {
        let held = geometry.quarantine.held(read);
        for block in held.filter_map(|held| shadow.look_up(read, held.start() - UNIT)) {
            if let Some(offset) = patterns::find_write_after_free(chunk, block) {
                found(FaultKind::WriteAfterFree, offset, Some(block));
            }
        }
    }
}
