//! Reads the operations whose custom form no format describes. Their names are already read.

use super::draft::Draft;
use super::generic::constant_type;
use super::region::Argument;
use super::{Parsed, Parser, invalid, unsupported};
use crate::ops::OpKind;
use crate::{AffineExpr, AffineMap, Attribute, Field, Region, Type, Value};

impl<'t> Parser<'t> {
    pub(super) fn by_hand(&mut self, draft: &mut Draft) -> Parsed {
        match draft.operation.kind {
            OpKind::Func => self.function(draft),
            OpKind::Global => self.global(draft),
            OpKind::Constant => self.constant(draft),
            OpKind::Select => self.select(draft),
            OpKind::Prefetch => self.prefetch(draft),
            OpKind::For => self.for_loop(draft),
            OpKind::AffineFor => self.affine_for(draft),
            OpKind::If => {
                draft.set("condition", self.operand()?);
                self.branches(draft, OpKind::ScfYield)
            }
            OpKind::AffineIf => self.affine_if(draft),
            OpKind::While => self.while_loop(draft),
            OpKind::Parallel | OpKind::AffineParallel => self.parallel(draft),
            OpKind::Mask => self.mask(draft),
            OpKind::Contract => self.contract(draft),
            kind => unreachable!("`{}` has a format", kind.name()),
        }
    }

    fn constant(&mut self, draft: &mut Draft) -> Parsed {
        self.attributes(draft)?;
        let (offset, value) = (self.at, self.attribute()?);
        draft.results = vec![constant_type(&value, offset)?];
        draft.take(vec![("value".to_owned(), value)])
    }

    /// The first `N` fields, which are operands.
    fn leading_operands<const N: usize>(&mut self, draft: &mut Draft) -> Parsed<[Value; N]> {
        let Ok(operands) = <[Value; N]>::try_from(self.operands()?) else {
            return invalid(
                draft.offset,
                format!("`{}` takes {N} operands", draft.operation.kind.name()),
            );
        };
        for (position, operand) in operands.into_iter().enumerate() {
            draft.fill(position, Field::Operand(operand));
        }
        Ok(operands)
    }

    fn attributes_and_colon(&mut self, draft: &mut Draft) -> Parsed {
        self.attributes(draft)?;
        self.expect(":")
    }

    fn select(&mut self, draft: &mut Draft) -> Parsed {
        let [condition, ..] = self.leading_operands::<3>(draft)?;
        self.attributes_and_colon(draft)?;
        let (offset, first) = (self.at, self.ty()?);
        let (stated, result) = if self.eat(",") { (first, self.ty()?) } else { (Type::I1, first) };
        draft.results = vec![result];
        self.agree(offset, stated, self.module.type_of(condition))
    }

    fn contract(&mut self, draft: &mut Draft) -> Parsed {
        match (self.at, self.attribute()?) {
            (_, Attribute::Dictionary(traits)) => draft.take(traits)?,
            (offset, _) => return invalid(offset, "expected `indexing_maps` and `iterator_types`"),
        }
        let [lhs, rhs, acc] = self.leading_operands(draft)?;
        self.attributes_and_colon(draft)?;
        self.types_of([lhs, rhs])?;
        if self.eat(",") {
            self.types_of([acc])?;
        }
        self.expect("into")?;
        draft.results = vec![self.ty()?];
        Ok(())
    }

    fn prefetch(&mut self, draft: &mut Draft) -> Parsed {
        let [base] = self.leading_operands(draft)?;
        draft.set("indices", self.list("[", "]", Self::operand)?);
        self.expect(",")?;
        draft.set("is_write", self.choice("write", "read")?);
        self.expect_all(&[",", "locality"])?;
        draft.set("locality", self.between("<", ">", Self::integer)?);
        self.expect(",")?;
        draft.set("is_data", self.choice("data", "instr")?);
        self.attributes_and_colon(draft)?;
        self.types_of([base])
    }

    fn choice(&mut self, yes: &str, no: &str) -> Parsed<bool> {
        let is_yes = self.eat(yes);
        if is_yes || self.eat(no) {
            Ok(is_yes)
        } else {
            self.expected(&format!("`{yes}` or `{no}`"))
        }
    }

    fn for_loop(&mut self, draft: &mut Draft) -> Parsed {
        if self.sees("unsigned") {
            return unsupported(self.at, "an unsigned `scf.for`");
        }
        let counter = self.name()?;
        for (before, field) in [("=", "lower"), ("to", "upper"), ("step", "step")] {
            self.expect(before)?;
            draft.set(field, self.operand()?);
        }
        let mut arguments = self.carried(draft)?;
        arguments.insert(0, (counter, if self.eat(":") { self.ty()? } else { Type::INDEX }));
        self.loop_body(draft, &arguments, OpKind::ScfYield)
    }

    fn affine_for(&mut self, draft: &mut Draft) -> Parsed {
        let counter = self.name()?;
        self.trailing_location()?;
        let bounds = [
            ["=", "max", "lower_map", "lower_arguments"],
            ["to", "min", "upper_map", "upper_arguments"],
        ];
        for [before, extreme, map_field, arguments_field] in bounds {
            self.expect(before)?;
            let (map, arguments) = self.bound(extreme)?;
            draft.set(map_field, map);
            draft.set(arguments_field, arguments);
        }
        draft.set("step", if self.eat("step") { self.integer()? } else { 1 });
        let mut arguments = self.carried(draft)?;
        arguments.insert(0, (counter, Type::INDEX));
        self.loop_body(draft, &arguments, OpKind::AffineYield)
    }

    fn bound(&mut self, extreme: &str) -> Parsed<(AffineMap, Vec<Value>)> {
        let (offset, has_extreme) = (self.at, self.eat(extreme));
        if self.sees("%") {
            return Ok((AffineMap::new(0, 1, &[AffineExpr::symbol(0)]), vec![self.operand()?]));
        }
        if self.sees_number() {
            return Ok((AffineMap::constant(self.integer()?), Vec::new()));
        }
        let (map, arguments) = self.applied_map()?;
        if map.results().len() > 1 && !has_extreme {
            return invalid(offset, format!("a bound with several results needs `{extreme}`"));
        }
        Ok((map, arguments))
    }

    /// `iter_args(%a = %x) -> (types)`, if it comes next.
    fn carried(&mut self, draft: &mut Draft) -> Parsed<Vec<Argument<'t>>> {
        if !self.eat("iter_args") {
            return Ok(Vec::new());
        }
        let (arguments, inits) = self.bindings()?;
        draft.set("inits", inits);
        self.expect("->")?;
        draft.results = self.result_types()?;
        Ok(arguments)
    }

    fn bindings(&mut self) -> Parsed<(Vec<Argument<'t>>, Vec<Value>)> {
        let binding = |this: &mut Self| {
            let (name, (), init) = (this.name()?, this.expect("=")?, this.operand()?);
            Ok(((name, this.module.type_of(init)), init))
        };
        Ok(self.list("(", ")", binding)?.into_iter().unzip())
    }

    pub(super) fn loop_body(
        &mut self,
        draft: &mut Draft,
        arguments: &[Argument<'t>],
        end: OpKind,
    ) -> Parsed {
        let body = self.region(arguments)?.terminated(end, draft.operation.location);
        draft.set("body", body);
        self.attributes(draft)
    }

    fn affine_if(&mut self, draft: &mut Draft) -> Parsed {
        let (offset, attribute) = (self.at, self.attribute()?);
        let Attribute::Set(set) = attribute else {
            return invalid(offset, "expected an integer set");
        };
        draft.set("condition", set);
        draft.set("arguments", self.dims_and_symbols(set.dims(), set.symbols())?);
        self.branches(draft, OpKind::AffineYield)
    }

    fn branches(&mut self, draft: &mut Draft, end: OpKind) -> Parsed {
        draft.results = self.optional_arrow()?;
        let location = draft.operation.location;
        draft.set("then_region", self.region(&[])?.terminated(end, location));
        let otherwise = if self.eat("else") { self.region(&[])? } else { Region::default() };
        draft.set("else_region", otherwise.terminated(end, location));
        self.attributes(draft)
    }

    fn while_loop(&mut self, draft: &mut Draft) -> Parsed {
        let (arguments, inits) = if self.sees("(") { self.bindings()? } else { Default::default() };
        self.expect(":")?;
        draft.results = self.signature(&inits)?;
        draft.set("inits", inits);
        draft.set("before", self.region(&arguments)?);
        self.expect("do")?;
        draft.set("after", self.region(&[])?);
        if self.eat("attributes") { draft.take(self.dictionary()?) } else { Ok(()) }
    }

    /// A lone masked operation yields its results without naming them.
    fn mask(&mut self, draft: &mut Draft) -> Parsed {
        let mask = self.operand()?;
        draft.set("mask", mask);
        draft.set("pass_thru", if self.eat(",") { Some(self.operand()?) } else { None });
        let body = self.region(&[])?;
        let is_lone = body.operations.len() == 1;
        let mut body = body.terminated(OpKind::Yield, draft.operation.location);
        if let (true, [masked, implied]) = (is_lone, &mut body.operations[..]) {
            implied.fields[0] = Field::Operands(masked.results.clone());
        }
        draft.set("body", body);
        self.attributes_and_colon(draft)?;
        self.types_of([mask])?;
        if self.eat("->") {
            // MLIR prints several results with no parentheses, though it reads them only with.
            draft.results =
                if self.sees("(") { self.result_types()? } else { self.several(Self::ty)? };
        }
        Ok(())
    }
}
