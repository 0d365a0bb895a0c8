//! Rewrites that make a program smaller and its equal things look equal.

mod forward;
mod params;

use tilery_program::{Layout, Program, Storage};

use crate::alias::Aliases;

pub fn simplify(program: &mut Program, aliases: &Aliases) {
    params::substitute_equalities(program);
    forward::remove_temporaries(program, aliases);
    settle_layouts(program, aliases);
}

/// Temporaries are dense, and a carried name has only what all its arrays have in common.
fn settle_layouts(program: &mut Program, aliases: &Aliases) {
    for array in program.arrays.values_mut() {
        array.layout.unit_stride |= array.storage == Storage::Temporary;
    }
    for name in aliases.carried_names() {
        let roots = aliases.roots(name);
        for &root in &roots {
            let array = &mut program.arrays[root];
            // It changes places with the caller's arrays, whose axes cannot be reordered.
            if array.storage == Storage::Temporary {
                array.layout = Layout::row_major(array.shape.len());
            }
        }
        let layouts: Vec<_> = roots.iter().map(|&root| &program.arrays[root].layout).collect();
        let order = layouts[0].order.clone();
        let unit_stride =
            layouts.iter().all(|it| it.unit_stride && it.order.last() == order.last());
        program.arrays[name].layout = Layout { order, unit_stride };
    }
}
