//! Views of views: parts, single positions, and other orders of the axes.

use tilery_program::{Access, Index, Var};

use crate::python::value::{Identity, View};
use crate::{Window, WindowAxis};

/// The position along each of a statement's first `rank` axes.
pub fn point(rank: usize) -> Vec<Index> {
    (0..rank).map(|axis| Index::var(Var::Axis(axis))).collect()
}

impl View {
    pub fn rank(&self) -> usize {
        self.window.axes.len()
    }

    pub fn shape(&self) -> Vec<Index> {
        self.window.axes.iter().map(|axis| axis.extent.clone()).collect()
    }

    pub fn extent(&self, axis: usize) -> Index {
        self.window.axes[axis].extent.clone()
    }

    /// The cell at a position along each of its axes.
    pub fn cell(&self, positions: &[Index]) -> Access {
        let mut indices = self.window.origin.clone();
        for (axis, position) in self.window.axes.iter().zip(positions) {
            if let Some((along, step)) = axis.along {
                indices[along] = position.clone() * step + &indices[along];
            }
        }
        Access { array: self.array, indices }
    }

    /// The view with the same first cell and other axes.
    pub fn with_axes(&self, axes: Vec<WindowAxis>) -> Self {
        let window = Window { origin: self.window.origin.clone(), axes };
        Self { array: self.array, window, identity: Identity::Derived }
    }

    /// `count` positions along an axis, `step` apart.
    pub fn stepped(&self, axis: usize, start: Index, step: i64, count: Index) -> Self {
        let mut part = self.with_axes(self.window.axes.clone());
        let Window { origin, axes } = &mut part.window;
        axes[axis].extent = count;
        if let Some((along, old)) = &mut axes[axis].along {
            origin[*along] = start * *old + &origin[*along];
            *old *= step;
        }
        part
    }

    pub fn part(&self, axis: usize, start: impl Into<Index>, count: impl Into<Index>) -> Self {
        self.stepped(axis, start.into(), 1, count.into())
    }

    pub fn flipped(&self, axis: usize) -> Self {
        self.stepped(axis, self.extent(axis) - 1, -1, self.extent(axis))
    }

    /// One position along an axis, which is dropped.
    pub fn at(&self, axis: usize, position: impl Into<Index>) -> Self {
        let mut part = self.part(axis, position, 1);
        part.window.axes.remove(axis);
        part
    }

    /// With a new axis, along which the cells repeat.
    pub fn with_axis(&self, axis: usize, extent: impl Into<Index>) -> Self {
        let mut axes = self.window.axes.clone();
        axes.insert(axis, WindowAxis { extent: extent.into(), along: None });
        self.with_axes(axes)
    }

    /// With leading axes of length one, up to `rank`.
    pub fn with_rank(&self, rank: usize) -> Self {
        (self.rank()..rank).fold(self.clone(), |view, _| view.with_axis(0, 1))
    }

    /// The view whose axes are these of its own.
    pub fn permuted(&self, axes: impl IntoIterator<Item = usize>) -> Self {
        self.with_axes(axes.into_iter().map(|axis| self.window.axes[axis].clone()).collect())
    }
}
