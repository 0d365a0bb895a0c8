//! Expressions: their values, the cells that they name, and their side effects.

use tilery_program::{DType, Index, UnaryOp};

use super::arithmetic::{common, promoted};

use super::{Number, Parsed, Reader, Refusal, Site, Varies};
use crate::c::syntax::{Expr, Kind, Operator, Type};

pub enum Value {
    Number(Number),
    Pointer(Site),
}

impl<'a> Reader<'a> {
    pub(super) fn number(&mut self, expr: &Expr) -> Parsed<Number> {
        match self.value(expr)? {
            Value::Number(number) => Ok(number),
            Value::Pointer(_) => {
                Err(Refusal::new(expr.at, "a region cannot use a pointer as a number"))
            }
        }
    }

    pub(super) fn test(&mut self, expr: &Expr) -> Parsed<Number> {
        let number = self.number(expr)?;
        self.convert(number, DType::Bool)
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Parsed<Value> {
        match &expr.kind {
            &Kind::Variable(variable) if self.variable(variable).ty.element().is_some() => {
                self.read_pointer(variable, expr.at).map(Value::Pointer)
            }
            Kind::Assign { operator: None, sides, .. }
                if let Kind::Variable(id) = sides[0].kind
                    && self.is_pointer(id) =>
            {
                self.write_pointer(id, &sides[1]).map(Value::Pointer)
            }
            Kind::Subscript(sides) => {
                self.subscript(sides).and_then(|site| self.contents(site, expr.at))
            }
            Kind::Address(inner) => match &inner.kind {
                Kind::Subscript(sides) => self.subscript(sides).map(Value::Pointer),
                _ => Err(Refusal::new(
                    expr.at,
                    "a region can only take the address of an array's cell",
                )),
            },
            Kind::Arithmetic(operator, sides) => {
                let values = [self.value(&sides[0])?, self.value(&sides[1])?];
                self.combine(*operator, values, expr.at)
            }
            _ => self.scalar(expr).map(Value::Number),
        }
    }

    fn combine(&mut self, operator: Operator, values: [Value; 2], at: usize) -> Parsed<Value> {
        use Value::{Number, Pointer};
        match (operator, values) {
            (_, [Number(a), Number(b)]) => self.arithmetic(operator, [a, b], at).map(Number),
            (Operator::Add, [Pointer(site), Number(by)] | [Number(by), Pointer(site)]) => {
                self.moved(site, (1, &by), at).map(Pointer)
            }
            (Operator::Subtract, [Pointer(site), Number(by)]) => {
                self.moved(site, (-1, &by), at).map(Pointer)
            }
            _ => Err(Refusal::new(at, "a region can only add integers to a pointer")),
        }
    }

    fn moved(&mut self, mut site: Site, (sign, by): (i64, &Number), at: usize) -> Parsed<Site> {
        let (by, last) = (self.sum(by, at, "subscript")?, site.subscripts.len() - 1);
        site.subscripts[last] = site.subscripts[last].clone().plus(sign, &by);
        Ok(site)
    }

    pub(super) fn subscript(&mut self, [base, index]: &[Expr; 2]) -> Parsed<Site> {
        match (self.value(base)?, self.value(index)?) {
            (Value::Pointer(site), Value::Number(by)) => self.moved(site, (1, &by), index.at),
            (Value::Number(by), Value::Pointer(site)) => self.moved(site, (1, &by), base.at),
            _ => Err(Refusal::new(
                base.at,
                "a subscript needs an array or a pointer, and an integer",
            )),
        }
    }

    pub(super) fn type_at(&self, site: &Site) -> &'a Type {
        let mut levels = self.variable(site.variable).ty.levels();
        levels.nth(site.subscripts.len()).expect("each subscript was of an array or a pointer")
    }

    pub(super) fn dtype_at(&self, site: &Site, at: usize) -> Parsed<DType> {
        match self.type_at(site) {
            Type::Number(dtype) => Ok(*dtype),
            other => {
                let (name, kind) = (&self.variable(site.variable).name, other.describe());
                Err(Refusal::new(
                    at,
                    format!("this element of `{name}` is {kind}, and not a plain number"),
                ))
            }
        }
    }

    fn contents(&mut self, mut site: Site, at: usize) -> Parsed<Value> {
        if self.type_at(&site).element().is_some() {
            site.subscripts.push(Index::from(0).into());
            return Ok(Value::Pointer(site));
        }
        let (dtype, array) = (self.dtype_at(&site, at)?, self.access(site, at));
        Ok(Value::Number(self.load(array, dtype)))
    }

    fn scalar(&mut self, expr: &Expr) -> Parsed<Number> {
        let flag = |value: bool| move |this: &mut Self| Ok(this.constant(value.into()));
        match &expr.kind {
            Kind::Constant(value) => Ok(self.constant(*value)),
            Kind::Variable(id) => self.read_scalar(*id, expr.at),
            Kind::Negate(inner) => self.number(inner).and_then(|it| self.negate(it, expr.at)),
            Kind::Promote(inner) => self.promote(inner),
            Kind::Complement(inner) => match self.promote(inner)? {
                it if it.dtype.is_float() => Err(Refusal::new(expr.at, "`~` only takes integers")),
                it => Ok(self.unary(UnaryOp::Not, &it)),
            },
            Kind::Not(inner) => self.test(inner).and_then(|it| self.not(&it)),
            Kind::Cast(dtype, inner) => self.number(inner).and_then(|it| self.convert(it, *dtype)),
            Kind::Compare(comparison, sides) => {
                let (a, b) = (self.number(&sides[0])?, self.number(&sides[1])?);
                self.compare(*comparison, a, b)
            }
            Kind::And(sides) => self.choose(&sides[0], |this| this.test(&sides[1]), flag(false)),
            Kind::Or(sides) => self.choose(&sides[0], flag(true), |this| this.test(&sides[1])),
            Kind::Conditional(parts) => {
                self.choose(&parts[0], |this| this.number(&parts[1]), |this| this.number(&parts[2]))
            }
            Kind::Comma(sides) => self.effect(&sides[0]).and_then(|()| self.number(&sides[1])),
            Kind::Assign { operator, sides, gives_old } => {
                self.assign(*operator, sides, *gives_old)
            }
            Kind::Call(name, arguments) => {
                let arguments =
                    arguments.iter().map(|it| self.number(it)).collect::<Parsed<_>>()?;
                self.call(name, arguments, expr.at)
            }
            Kind::Subscript(_) | Kind::Address(_) | Kind::Arithmetic(..) => self.number(expr),
        }
    }

    fn promote(&mut self, expr: &Expr) -> Parsed<Number> {
        let number = self.number(expr)?;
        self.convert(number.clone(), promoted(number.dtype))
    }

    /// Evaluates an expression whose value is not wanted.
    pub(super) fn effect(&mut self, expr: &Expr) -> Parsed {
        self.at = expr.at;
        match &expr.kind {
            Kind::Assign { operator, sides, gives_old: true } => {
                self.assign(*operator, sides, false).map(drop)
            }
            Kind::Comma(sides) => sides.iter().try_for_each(|side| self.effect(side)),
            _ => self.value(expr).map(drop),
        }
    }

    fn assign(
        &mut self,
        operator: Option<Operator>,
        [target, value]: &[Expr; 2],
        gives_old: bool,
    ) -> Parsed<Number> {
        let (site, at) = match &target.kind {
            &Kind::Variable(id) => {
                self.scalar_type(id, target.at)?;
                let value = self.number(value)?;
                let old = operator.map(|_| self.read_scalar(id, target.at)).transpose()?;
                let (new, old) = self.updated(operator.zip(old), value, gives_old, target.at)?;
                return self.write_scalar(id, new, target.at).map(|new| old.unwrap_or(new));
            }
            Kind::Subscript(sides) => (self.subscript(sides)?, target.at),
            _ => return Err(Refusal::new(target.at, "this cannot be assigned to")),
        };
        self.written.insert(site.variable);
        let (dtype, array) = (self.dtype_at(&site, at)?, self.access(site, at));
        let (value, contents) = (self.number(value)?, self.load(array, dtype));
        let (new, old) =
            self.updated(operator.zip(Some(contents.clone())), value, gives_old, at)?;
        let new = self.convert(new, dtype)?;
        self.store(array, &new);
        Ok(old.unwrap_or(contents))
    }

    /// The value that an assignment stores, and if it is wanted the one that it replaces.
    fn updated(
        &mut self,
        update: Option<(Operator, Number)>,
        value: Number,
        gives_old: bool,
        at: usize,
    ) -> Parsed<(Number, Option<Number>)> {
        let Some((operator, mut old)) = update else { return Ok((value, None)) };
        if gives_old && old.varies == Varies::WithData {
            let copy = self.temporary("old", old.dtype);
            self.store(copy, &old);
            old = self.load(copy, old.dtype);
        }
        Ok((self.arithmetic(operator, [old.clone(), value], at)?, gives_old.then_some(old)))
    }

    /// Only one side is evaluated, unless the other is harmless: it has no effect, and reads only
    /// cells that have been accessed already.
    fn choose(
        &mut self,
        condition: &Expr,
        yes: impl Fn(&mut Self) -> Parsed<Number>,
        no: impl Fn(&mut Self) -> Parsed<Number>,
    ) -> Parsed<Number> {
        let (test, uses) = (self.test(condition)?, self.uses.len());
        let sides = self.branches(&test, |this, holds| {
            let value = if holds { yes(this) } else { no(this) }?;
            this.settled(value)
        })?;
        let [(yes, mut then), (no, mut otherwise)] = sides;
        let dtype = if yes.dtype == no.dtype { yes.dtype } else { common(yes.dtype, no.dtype) };
        let [yes, no] = [self.convert(yes, dtype)?, self.convert(no, dtype)?];
        if let Some(holds) = test.exact.as_ref().and_then(|it| it.affine()?.as_constant()) {
            self.push_branch(&test, then, otherwise);
            return Ok(if holds == 0 { no } else { yes });
        }
        let is_harmless = self.uses[uses..].iter().all(|it| self.path.touched.contains(&it.site));
        if is_harmless && then.is_empty() && otherwise.is_empty() {
            return self.select(&test, [yes, no]);
        }
        self.where_true(&test)?.iter().try_for_each(|points| self.note_border(points))?;
        let chosen = self.temporary("choice", dtype);
        then.push(self.assignment(chosen, yes.expr));
        otherwise.push(self.assignment(chosen, no.expr));
        self.push_branch(&test, then, otherwise);
        Ok(self.load(chosen, dtype))
    }
}
