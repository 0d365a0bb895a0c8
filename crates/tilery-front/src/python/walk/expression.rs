//! Expressions.

use std::rc::Rc;

use ruff_python_ast::{self as ast, Expr};

use crate::python::lower::written;
use crate::python::source::Definition;
use crate::python::stop::{MOVE_OUT, Stop};
use crate::python::value::{RecordKind, SequenceKind};
use crate::python::{Result, Tracer, Value};

impl Tracer<'_> {
    pub(in crate::python) fn eval(&mut self, expr: &Expr) -> Result<Value> {
        self.at(expr);
        let value = self.nested(|tracer| tracer.expression(expr))?;
        self.current(value)
    }

    pub(super) fn eval_or_none(&mut self, expr: Option<&Expr>) -> Result<Value> {
        expr.map_or(Ok(Value::None), |expr| self.eval(expr))
    }

    /// Evaluates something that is at once read to its end, so that a generator need not be lazy.
    pub(super) fn eval_consumed(&mut self, expr: &Expr) -> Result<Value> {
        let Expr::Generator(each) = expr else { return self.eval(expr) };
        self.without_writes(|tracer| {
            let items = tracer.comprehension(&each.generators, &|tracer| tracer.eval(&each.elt))?;
            tracer.at(expr);
            tracer.sequence(SequenceKind::Iterator, items)
        })
    }

    /// Works out at once items that Python would work out one by one, between other things.
    pub(in crate::python) fn without_writes<T>(
        &mut self,
        run: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (start, next_array) = (self.draft.nodes.len(), self.draft.program.arrays.next_key());
        let items = run(self)?;
        let stored = written(&self.draft.nodes[start..]).into_iter();
        if stored.flat_map(|array| self.candidates(array)).any(|array| array < next_array) {
            return Err(self.refuse("this generator writes to an array", "use a `for` statement"));
        }
        Ok(items)
    }

    pub(super) fn condition(&mut self, test: &Expr) -> Result<bool> {
        let value = self.eval(test)?;
        self.at(test);
        self.truth(&value)
    }

    fn expression(&mut self, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::NoneLiteral(_) => Ok(Value::None),
            Expr::EllipsisLiteral(_) => Ok(Value::Ellipsis),
            Expr::BooleanLiteral(literal) => Ok(self.literal(literal.value).into()),
            Expr::NumberLiteral(literal) => self.number(&literal.value),
            Expr::StringLiteral(literal) => Ok(Value::Str(literal.value.to_str().into())),
            Expr::Name(name) => self.variable(&name.id),
            Expr::Tuple(tuple) => self.display(SequenceKind::Tuple, &tuple.elts, expr),
            Expr::List(list) => self.display(SequenceKind::List, &list.elts, expr),
            Expr::ListComp(each) => {
                let items =
                    self.comprehension(&each.generators, &|tracer| tracer.eval(&each.elt))?;
                self.at(each);
                self.sequence(SequenceKind::List, items)
            }
            Expr::Set(set) => {
                let members = self.spread(&set.elts)?;
                let members =
                    members.iter().map(|member| self.key(member)).collect::<Result<_>>()?;
                Ok(Value::record(RecordKind::Set, Vec::new(), members))
            }
            Expr::Dict(dict) => self.dictionary_display(dict),
            Expr::DictComp(each) => self.dictionary_comprehension(each),
            Expr::Generator(each) => self.generator(expr, each),
            Expr::Named(named) => {
                if !named.target.as_name_expr().is_some_and(|name| self.scopes.is_local(&name.id)) {
                    let message = "`:=` in a comprehension is not supported";
                    return Err(self.refuse(message, "use a `for` statement"));
                }
                let value = self.eval(&named.value)?;
                self.check_storable(&value)?;
                self.set(&named.target, value.clone()).map(|()| value)
            }
            Expr::Slice(slice) => self.slice_of(slice),
            Expr::Subscript(subscript) => {
                let (whole, key) = self.whole_and_key(subscript)?;
                self.get_item(&whole, &key)
            }
            Expr::Attribute(attribute) => {
                let whole = self.eval(&attribute.value)?;
                self.at(attribute);
                self.attribute(&whole, &attribute.attr)
            }
            Expr::UnaryOp(unary) if unary.op.is_not() => {
                self.test_code(expr).map(|verdict| self.boolean(verdict))
            }
            Expr::UnaryOp(unary) => {
                let operand = self.eval(&unary.operand)?;
                self.at(unary);
                self.unary_operator(unary.op, operand)
            }
            Expr::BinOp(binary) => self.chain(binary),
            Expr::Compare(compare) => {
                let left = self.eval(&compare.left)?;
                self.compare_chain(compare, 0, &left)
            }
            Expr::BoolOp(logic) => self.first_decisive(&logic.values, logic.op.is_or()),
            Expr::If(choice) => self.conditional(choice),
            Expr::FString(text) => self.f_string(text),
            Expr::Call(call) => self.call_expression(call),
            Expr::Lambda(lambda) => self.closure(Definition::of_lambda(self.file(), lambda)),
            _ => Err(self.refuse_expression(expr)),
        }
    }

    fn variable(&mut self, name: &str) -> Result<Value> {
        let value = self.look_up(name)?;
        if value.is_iterator() {
            self.take_iterator(name, &value)?;
        }
        Ok(value)
    }

    fn refuse_expression(&self, expr: &Expr) -> Stop {
        let (what, advice) = match expr {
            Expr::SetComp(_) => ("a set comprehension is", "use tuples"),
            _ => ("this expression is", MOVE_OUT),
        };
        self.refuse(format!("{what} not supported"), advice)
    }

    fn number(&mut self, literal: &ast::Number) -> Result<Value> {
        match literal {
            ast::Number::Float(value) => Ok(self.literal(*value).into()),
            ast::Number::Int(value) => match value.as_i64() {
                Some(value) => Ok(self.literal(value).into()),
                None => Err(self.refuse("this integer does not fit in 64 bits", "write a float")),
            },
            &ast::Number::Complex { real, imag } => {
                Ok(self.literal(tilery_program::Scalar::complex(real.into(), imag.into())).into())
            }
        }
    }

    fn slice_of(&mut self, slice: &ast::ExprSlice) -> Result<Value> {
        let mut part = |part: &Option<Box<Expr>>| self.eval_or_none(part.as_deref());
        Ok(Value::Slice(Rc::new([part(&slice.lower)?, part(&slice.upper)?, part(&slice.step)?])))
    }

    pub(super) fn whole_and_key(
        &mut self,
        subscript: &ast::ExprSubscript,
    ) -> Result<(Value, Value)> {
        let (whole, key) = (self.eval(&subscript.value)?, self.eval(&subscript.slice)?);
        self.at(subscript);
        Ok((self.current(whole)?, key))
    }

    fn display(&mut self, kind: SequenceKind, parts: &[Expr], code: &Expr) -> Result<Value> {
        let items = self.spread(parts)?;
        self.at(code);
        self.sequence(kind, items)
    }

    /// Evaluates a list of expressions, some of which may be starred.
    pub(super) fn spread(&mut self, parts: &[Expr]) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        for part in parts {
            if let Expr::Starred(starred) = part {
                let iterable = self.eval_consumed(&starred.value)?;
                items.extend(self.items(&iterable)?);
            } else {
                items.push(self.eval(part)?);
            }
        }
        Ok(items)
    }

    /// A long sum nests to the left, so it is walked in a loop and does not count as deep.
    fn chain(&mut self, last: &ast::ExprBinOp) -> Result<Value> {
        let links: Vec<_> =
            std::iter::successors(Some(last), |op| op.left.as_bin_op_expr()).collect();
        let mut value = self.eval(&links[links.len() - 1].left)?;
        for link in links.into_iter().rev() {
            let right = self.eval(&link.right)?;
            self.at(link);
            let left = self.current(value)?;
            value = self.binary_operator(link.op, left, right)?;
        }
        Ok(value)
    }
}
