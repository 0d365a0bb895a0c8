//! The custom forms of the operations that define symbols: `func.func` and `memref.global`.

use super::draft::Draft;
use super::region::Name;
use super::types::fixed_shape;
use super::{Parsed, Parser, invalid};
use crate::{Attribute, Literal, NamedAttribute, Region, Scalar, Type, Visibility};

/// An argument or a result in a function's signature.
struct Parameter<'t> {
    name: Option<Name<'t>>,
    ty: Type,
    attributes: Vec<NamedAttribute>,
}

impl<'t> Parser<'t> {
    pub(super) fn function(&mut self, draft: &mut Draft) -> Parsed {
        if let Some(visibility) = Visibility::from_keyword(self.peek_word()) {
            self.expect(visibility.keyword())?;
            draft.set("visibility", visibility);
        }
        draft.set("symbol", self.symbol()?);
        let inputs = self.list("(", ")", |this| this.parameter(this.sees("%")))?;
        let results = match self.eat("->") {
            true if self.sees("(") => self.list("(", ")", |this| this.parameter(false))?,
            true => vec![Parameter { name: None, ty: self.ty()?, attributes: Vec::new() }],
            false => Vec::new(),
        };
        let types = |all: &[Parameter]| all.iter().map(|each| each.ty).collect::<Vec<_>>();
        draft.set("result_types", types(&results));
        if self.eat("attributes") {
            draft.take(self.dictionary()?)?;
        }
        let mut body = self.function_body(&inputs, draft.offset)?;
        self.declare_arguments(&mut body, &types(&inputs), draft.offset)?;
        draft.set("body", body);
        for (name, parameters) in [("arg_attrs", inputs), ("res_attrs", results)] {
            if parameters.iter().any(|each| !each.attributes.is_empty()) {
                let all = parameters.into_iter().map(|each| Attribute::Dictionary(each.attributes));
                draft.take(vec![(name.to_owned(), Attribute::Array(all.collect()))])?;
            }
        }
        Ok(())
    }

    fn parameter(&mut self, is_named: bool) -> Parsed<Parameter<'t>> {
        let (name, ty) = if is_named {
            self.argument().map(|(name, ty)| (Some(name), ty))?
        } else {
            (None, self.ty()?)
        };
        let attributes = self.optional_dictionary()?;
        self.trailing_location()?;
        Ok(Parameter { name, ty, attributes })
    }

    fn function_body(&mut self, inputs: &[Parameter<'t>], offset: usize) -> Parsed<Region> {
        let named: Vec<_> = inputs.iter().filter_map(|each| Some((each.name?, each.ty))).collect();
        if !named.is_empty() && named.len() != inputs.len() {
            return invalid(offset, "either every argument has a name or none has");
        }
        if !self.sees("{") {
            return Ok(Region::default());
        }
        match (self.at, self.region(&named)?) {
            (offset, body) if body.operations.is_empty() => {
                invalid(offset, "a body must end in `return`")
            }
            (_, body) => Ok(body),
        }
    }

    /// Gives a declaration its arguments, and checks those of a definition.
    pub(super) fn declare_arguments(
        &mut self,
        body: &mut Region,
        inputs: &[Type],
        offset: usize,
    ) -> Parsed {
        if *body == Region::default() {
            body.arguments = self.module.new_values(inputs);
        } else if body.operations.is_empty() || self.module.types_of(&body.arguments) != inputs {
            return invalid(offset, "the body must take the signature's arguments, and return");
        }
        Ok(())
    }

    pub(super) fn global(&mut self, draft: &mut Draft) -> Parsed {
        if self.sees("\"") {
            draft.take(vec![("sym_visibility".to_owned(), Attribute::Text(self.string()?))])?;
        }
        draft.set("is_constant", self.eat("constant"));
        draft.set("symbol", self.symbol()?);
        self.expect(":")?;
        let (offset, ty) = (self.at, self.ty()?);
        draft.set("memref_type", ty);
        if self.eat("=") {
            let literal = if self.eat("uninitialized") {
                Literal::default()
            } else if self.sees("dense_resource") || self.sees("sparse") {
                return self.attribute().map(drop);
            } else {
                let (shape, element) = self.global_shape(ty, offset)?;
                self.elements()?.literal(&shape, element)?
            };
            draft.set("initial_value", Some(literal));
        }
        self.attributes(draft)
    }

    /// The shape and element type of a global's initial value.
    pub(super) fn global_shape(&self, ty: Type, offset: usize) -> Parsed<(Vec<u32>, Scalar)> {
        match ty {
            Type::MemRef(id) if self.module[id].vector.is_none() => {
                Ok((fixed_shape(&self.module[id].sizes, offset)?, self.module[id].element))
            }
            _ => invalid(offset, "an initial value needs a memref of scalars"),
        }
    }
}
