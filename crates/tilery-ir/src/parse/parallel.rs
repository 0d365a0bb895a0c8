//! The custom forms of `scf.parallel` and `affine.parallel`.

use indexmap::IndexSet;

use super::draft::Draft;
use super::{Parsed, Parser, unsupported};
use crate::ops::OpKind;
use crate::{AffineExpr, AffineMap, Type, Value};

impl Parser<'_> {
    pub(super) fn parallel(&mut self, draft: &mut Draft) -> Parsed {
        let counters = self.list("(", ")", Self::name)?;
        let end = if draft.operation.kind == OpKind::Parallel {
            for (before, field) in [("=", "lowers"), ("to", "uppers"), ("step", "steps")] {
                self.expect(before)?;
                draft.set(field, self.list("(", ")", Self::operand)?);
            }
            OpKind::Reduce
        } else {
            self.affine_ranges(draft, counters.len())?;
            OpKind::AffineYield
        };
        if self.sees("init") || self.sees("reduce") {
            return unsupported(self.at, "a reduction in a parallel loop");
        }
        let arguments: Vec<_> = counters.into_iter().map(|name| (name, Type::INDEX)).collect();
        self.loop_body(draft, &arguments, end)
    }

    fn affine_ranges(&mut self, draft: &mut Draft, rank: usize) -> Parsed {
        let mut arguments = Vec::new();
        let sides =
            [["=", "max", "lower_map", "lower_groups"], ["to", "min", "upper_map", "upper_groups"]];
        for [before, extreme, map_field, groups_field] in sides {
            self.expect(before)?;
            let bounds = self.list("(", ")", |this| this.parallel_bound(extreme))?;
            let groups: Vec<_> = bounds.iter().map(|(map, _)| map.results().len() as i64).collect();
            draft.set(groups_field, groups);
            draft.set(map_field, join(&bounds, &mut arguments));
        }
        draft.set("arguments", arguments);
        let has_steps = self.eat("step");
        draft.set(
            "steps",
            if has_steps { self.list("(", ")", Self::integer)? } else { vec![1; rank] },
        );
        Ok(())
    }

    /// One expression, or the `extreme` of several.
    fn parallel_bound(&mut self, extreme: &str) -> Parsed<(AffineMap, Vec<Value>)> {
        if self.eat(extreme) {
            return self.subscripts("(");
        }
        let mut depth = 0;
        let ends = |&byte: &u8| {
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
            depth < 0 || byte == b','
        };
        let (start, length) = (self.at, self.rest().iter().position(ends).unwrap_or(0));
        // The added parenthesis stands for the byte before the expression.
        let (bound, _) =
            self.subscripts_in(&format!("({})", &self.text[start..][..length]), start - 1)?;
        self.at = start;
        self.advance(length);
        Ok(bound)
    }
}

/// One map with the results of all. Its arguments, each named once, are added to `arguments`.
fn join(bounds: &[(AffineMap, Vec<Value>)], arguments: &mut Vec<Value>) -> AffineMap {
    let (mut dims, mut symbols, mut results) = (IndexSet::new(), IndexSet::new(), Vec::new());
    for (map, own) in bounds {
        let (own_dims, own_symbols) = own.split_at(map.dims());
        let new_dims: Vec<_> =
            own_dims.iter().map(|&it| AffineExpr::dim(dims.insert_full(it).0)).collect();
        let new_symbols: Vec<_> =
            own_symbols.iter().map(|&it| AffineExpr::symbol(symbols.insert_full(it).0)).collect();
        results.extend(
            map.results().iter().map(|it| it.replace_dims_and_symbols(&new_dims, &new_symbols)),
        );
    }
    arguments.extend(dims.iter().chain(&symbols));
    AffineMap::new(dims.len(), symbols.len(), &results)
}
