use core::fmt::{self, Formatter};
use std::format;
use std::vec;
use std::vec::Vec;

use super::Configuration;
use super::report::Bytes;
use crate::platform::Snapshot;
use crate::policy::{Contents, Survey};

/// A picture of a heap. `Display` writes it as a self-contained SVG.
///
/// Addresses run left to right, then down. A cell has the colour of the sizes that take most of
/// it, and is filled from the bottom as far as it is in use.
#[derive(Clone, Debug)]
pub struct HeapMap {
    title: Configuration,
    cell_bytes: usize,
    cells: Vec<Cell>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Cell {
    /// The bytes set aside for each group of sizes.
    taken: [usize; GROUPS.len()],
    used: f64,
}

/// The largest slot of each group of sizes, its label and its colour. The colours are those of
/// Okabe and Ito, which colour-blind readers can tell apart.
const GROUPS: [(usize, &str, &str); 7] = [
    (32, "to 32 B", "#0072b2"),
    (128, "to 128 B", "#56b4e9"),
    (512, "to 512 B", "#009e73"),
    (2 << 10, "to 2 KiB", "#e69f00"),
    (8 << 10, "to 8 KiB", "#d55e00"),
    (usize::MAX, "larger slots", "#cc79a7"),
    (0, "outside slabs", "#333333"),
];
const FREE_COLOUR: &str = "#f1f1f1";
const COLUMNS: usize = 64;
const MOST_CELLS: usize = 32 * COLUMNS;
const CELL: usize = 13;
const LEFT: usize = 76;
const TOP: usize = 78;

impl HeapMap {
    pub(super) fn of<C: Survey>(
        title: Configuration,
        data_bytes: usize,
        metadata: Snapshot<'_>,
        geometry: &C::Geometry,
    ) -> Self {
        let cell_bytes = data_bytes.div_ceil(MOST_CELLS).next_power_of_two();
        let mut cells = vec![Cell::default(); data_bytes.div_ceil(cell_bytes)];
        C::survey(metadata, geometry, |stretch, contents| {
            let (group, fill) = match contents {
                Contents::Free | Contents::GivenBack => return,
                Contents::Block | Contents::Taken => (GROUPS.len() - 1, 1.0),
                Contents::Slab { slot_bytes, slots, used } => (
                    GROUPS.iter().take_while(|group| group.0 < slot_bytes).count(),
                    used as f64 / slots as f64,
                ),
            };
            let touched = cells
                .iter_mut()
                .enumerate()
                .take(stretch.end.div_ceil(cell_bytes))
                .skip(stretch.start / cell_bytes);
            for (index, cell) in touched {
                let bytes = stretch.end.min((index + 1) * cell_bytes)
                    - stretch.start.max(index * cell_bytes);
                cell.taken[group] += bytes;
                cell.used += fill * bytes as f64 / cell_bytes as f64;
            }
        });
        Self { title, cell_bytes, cells }
    }

    fn heading(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Configuration { creation, heap_bytes, geometry, .. } = &self.title;
        let title = format!("{creation}, {}: {geometry}", Bytes(*heap_bytes));
        let title = title.replace('&', "&amp;").replace('<', "&lt;");
        writeln!(f, r#"<text x="10" y="20" font-weight="bold">{title}</text>"#)?;
        let cell = Bytes(self.cell_bytes);
        writeln!(
            f,
            r#"<text x="10" y="39">Each cell is {cell}: pale where it is set aside for a size, solid as far as it is in use.</text>"#
        )?;
        let entries =
            GROUPS.iter().map(|&(_, label, colour)| (label, colour)).chain([("free", FREE_COLOUR)]);
        for (x, (label, colour)) in (LEFT..).step_by(COLUMNS * CELL / 8).zip(entries) {
            square(f, x, 54, 1.0, colour, 1.0)?;
            writeln!(f, r#"<text x="{}" y="64">{label}</text>"#, x + CELL + 3)?;
        }
        Ok(())
    }
}

/// The lower part of a cell.
fn square(
    f: &mut Formatter<'_>,
    x: usize,
    y: usize,
    part: f64,
    colour: &str,
    opacity: f64,
) -> fmt::Result {
    let side = (CELL - 1) as f64;
    // Never so thin that a cell with something in it looks empty.
    let height = (side * part).clamp(1.0, side);
    let y = y as f64 + side - height;
    writeln!(
        f,
        r#"<rect x="{x}" y="{y:.1}" width="{side}" height="{height:.1}" fill="{colour}" opacity="{opacity}"/>"#
    )
}

impl fmt::Display for HeapMap {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (width, height) =
            (LEFT + COLUMNS * CELL + 10, TOP + self.cells.len().div_ceil(COLUMNS) * CELL + 10);
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">"#
        )?;
        writeln!(f, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
        self.heading(f)?;
        for (index, cell) in self.cells.iter().enumerate() {
            let (x, y) = (LEFT + index % COLUMNS * CELL, TOP + index / COLUMNS * CELL);
            if index.is_multiple_of(4 * COLUMNS) {
                let offset = Bytes(index * self.cell_bytes);
                writeln!(
                    f,
                    r#"<text x="{}" y="{}" text-anchor="end">{offset}</text>"#,
                    x - 6,
                    y + 10
                )?;
            }
            match GROUPS
                .iter()
                .zip(cell.taken)
                .filter(|(_, bytes)| *bytes > 0)
                .max_by_key(|(_, bytes)| *bytes)
            {
                None => square(f, x, y, 1.0, FREE_COLOUR, 1.0)?,
                Some(((_, _, colour), _)) => {
                    square(f, x, y, 1.0, colour, 0.3)?;
                    square(f, x, y, cell.used, colour, 1.0)?;
                }
            }
        }
        writeln!(f, "</svg>")
    }
}
