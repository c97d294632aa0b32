//! Rows that have been collected, in the layout of Arrow's `LargeList` and `LargeUtf8`.

use std::fmt;
use std::ops::Deref;

use bytemuck::Pod;

use crate::{Buffer, Error, Machine, Pinned};

/// Rows on the host.
pub type Lists<T> = ListsIn<Vec<i64>, Vec<T>, Vec<u8>>;

/// Rows in [`Pinned`] memory. By default there are none.
pub type PinnedLists<T> = ListsIn<Pinned<i64>, Pinned<T>, Pinned<u8>>;

/// What [`Lists`] and [`PinnedLists`] are made of.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ListsIn<Offsets, Values, Validity> {
    /// Row `i` has the values from `offsets[i]` up to `offsets[i + 1]`.
    pub offsets: Offsets,
    /// The items of all rows, in order.
    pub values: Values,
    /// Bit `i % 8` of byte `i / 8` is set if row `i` was handed in.
    pub validity: Validity,
}

impl<T: Pod, Offsets, Values, Validity> ListsIn<Offsets, Values, Validity>
where
    Offsets: Deref<Target = [i64]>,
    Values: Deref<Target = [T]>,
    Validity: Deref<Target = [u8]>,
{
    /// How many rows there are, with the missing ones.
    pub fn count(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    /// A row's items; `None` if no thread handed it in.
    ///
    /// # Panics
    ///
    /// If `index` is out of range.
    pub fn row(&self, index: usize) -> Option<&[T]> {
        let items = &self.values[self.offsets[index] as usize..self.offsets[index + 1] as usize];
        (self.validity[index / 8] >> (index % 8) & 1 != 0).then_some(items)
    }

    /// Each [`row`](Self::row) in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&[T]>> {
        (0..self.count()).map(|index| self.row(index))
    }
}

/// Rows in a machine's memory, for later kernels. The fields are those of [`Lists`].
#[expect(missing_docs)]
pub struct DeviceLists<T: Pod, M: Machine> {
    pub offsets: M::Buffer<i64>,
    pub values: M::Buffer<T>,
    pub validity: M::Buffer<u8>,
}

impl<T: Pod, M: Machine> DeviceLists<T, M> {
    /// Copies them to the host.
    pub fn download(&self) -> Result<Lists<T>, Error> {
        let (offsets, validity) = (self.offsets.download()?, self.validity.download()?);
        Ok(Lists { offsets, values: self.values.download()?, validity })
    }
}

impl<T: Pod, M: Machine> fmt::Debug for DeviceLists<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, items) = (self.offsets.length() - 1, self.values.length());
        f.debug_struct("DeviceLists").field("rows", &rows).field("items", &items).finish()
    }
}
