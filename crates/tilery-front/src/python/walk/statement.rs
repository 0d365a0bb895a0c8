//! Statements.

use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use crate::python::source::{Definition, Site};
use crate::python::stop::{MOVE_OUT, Stop, VALUE_ERROR};
use crate::python::value::SequenceKind;
use crate::python::{Result, Tracer, Value};

/// Where control goes after a statement.
#[derive(Clone)]
pub enum Flow {
    Next,
    Continue,
    Break,
    Return(Value),
    /// A loop's test has failed.
    Finished,
    /// Nowhere: every path has taken an exit.
    Gone,
}

impl Flow {
    pub(in crate::python) fn value(&self) -> Value {
        if let Self::Return(value) = self { value.clone() } else { Value::None }
    }
}

impl Tracer<'_> {
    /// Points later errors and statements at `code`, in the current file.
    pub(in crate::python) fn at(&mut self, code: impl Ranged) {
        self.site = self.site.map(|site| Site { range: code.range(), ..site });
    }

    pub(super) fn file(&self) -> usize {
        self.site.map_or(0, |site| site.file)
    }

    pub(in crate::python) fn block(&mut self, body: &[Stmt]) -> Result<Flow> {
        for statement in body {
            self.facts.guessed.set(false);
            let flow = self.nested(|tracer| tracer.statement(statement));
            let flow = flow.map_err(|stop| self.unless_guessed(stop))?;
            if !matches!(flow, Flow::Next) {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&mut self, statement: &Stmt) -> Result<Flow> {
        match statement {
            Stmt::For(header) => return self.for_loop(header),
            Stmt::While(header) => return self.while_loop(header),
            Stmt::If(branches) => return self.if_statement(branches),
            Stmt::Return(ast::StmtReturn { value, .. }) => {
                return Ok(Flow::Return(self.eval_or_none(value.as_deref())?));
            }
            Stmt::Break(_) => return Ok(Flow::Break),
            Stmt::Continue(_) => return Ok(Flow::Continue),
            Stmt::Pass(_) | Stmt::AnnAssign(ast::StmtAnnAssign { value: None, .. }) => {}
            Stmt::Expr(ast::StmtExpr { value, .. }) => drop(self.eval(value)?),
            Stmt::Assign(ast::StmtAssign { targets, value, .. }) => {
                self.assignment(targets, value)?
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.assignment(std::slice::from_ref(target), value)?;
            }
            Stmt::AugAssign(update) => self.update(update)?,
            Stmt::FunctionDef(def) if def.decorator_list.is_empty() => {
                let closure = self.closure(Definition::of_def(self.file(), def))?;
                self.bind(&def.name, closure)?;
            }
            Stmt::Delete(code) => code.targets.iter().try_for_each(|target| self.delete(target))?,
            Stmt::With(code) if self.only_silences(code)? => return self.block(&code.body),
            Stmt::Try(code) => return self.try_statement(code),
            Stmt::Global(_) | Stmt::Nonlocal(_) => {}
            Stmt::Import(code) => self.import_modules(code)?,
            Stmt::ImportFrom(code) => self.import_members(code)?,
            Stmt::Assert(assertion) => return self.assertion(assertion),
            Stmt::Raise(raise) => return Err(self.explicit_raise(raise)?),
            _ => return Err(self.refuse_statement(statement)),
        }
        Ok(Flow::Next)
    }

    fn refuse_statement(&mut self, statement: &Stmt) -> Stop {
        let (what, advice) = match statement {
            Stmt::FunctionDef(_) => ("a decorator inside a function", "define it outside"),
            Stmt::With(_) => ("`with`", "put it around the call"),
            Stmt::Match(_) => ("`match`", "use `if`"),
            _ => ("this statement", MOVE_OUT),
        };
        self.at(statement);
        self.refuse(format!("{what} is not supported"), advice)
    }

    /// Whether a `with` statement only has `np.errstate`s that raise nothing.
    fn only_silences(&mut self, code: &ast::StmtWith) -> Result<bool> {
        for item in &code.items {
            let Expr::Call(call) = &item.context_expr else { return Ok(false) };
            let is_bare = item.optional_vars.is_none() && call.arguments.args.is_empty();
            if !is_bare || self.eval(&call.func)? != Value::Library("numpy.errstate".into()) {
                return Ok(false);
            }
            for keyword in &call.arguments.keywords {
                let kind = keyword.arg.as_ref().map(ast::Identifier::as_str);
                let is_quiet = matches!(self.eval(&keyword.value)?, Value::Str(mode) if matches!(&*mode, "ignore" | "warn"));
                if !is_quiet
                    || !matches!(kind, Some("all" | "divide" | "over" | "under" | "invalid"))
                {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn delete(&mut self, target: &Expr) -> Result<()> {
        self.at(target);
        match target {
            Expr::Name(name) if self.scopes.is_local(&name.id) => {
                self.look_up(&name.id)?;
                self.bind(&name.id, Value::Lost)
            }
            Expr::Subscript(subscript) => {
                let (whole, key) = self.whole_and_key(subscript)?;
                self.delete_element(&whole, &key)
            }
            _ => Err(self.refuse("cannot delete this", MOVE_OUT)),
        }
    }

    fn assignment(&mut self, targets: &[Expr], value: &Expr) -> Result<()> {
        let unpacked_once = matches!(targets, [Expr::Tuple(_) | Expr::List(_)]);
        let value = if unpacked_once { self.eval_consumed(value)? } else { self.eval(value)? };
        if targets.len() > 1 {
            self.check_storable(&value)?;
        }
        targets.iter().try_for_each(|target| self.set(target, value.clone()))
    }

    /// Assigns to a name, a subscript or a pattern of them.
    pub(in crate::python) fn set(&mut self, target: &Expr, value: Value) -> Result<()> {
        self.at(target);
        match target {
            Expr::Name(name) => self.bind(&name.id, value),
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                self.nested(|tracer| tracer.unpack(elts, &value))
            }
            Expr::Subscript(subscript) => {
                let (whole, key) = self.whole_and_key(subscript)?;
                self.set_item(&whole, &key, &value)
            }
            Expr::Attribute(attribute) => {
                let whole = self.eval(&attribute.value)?;
                self.at(attribute);
                self.set_attribute(&whole, &attribute.attr, value)
            }
            _ => Err(self.refuse("cannot assign to this", MOVE_OUT)),
        }
    }

    fn unpack(&mut self, targets: &[Expr], value: &Value) -> Result<()> {
        let mut items = self.items(value)?;
        let star = targets.iter().position(Expr::is_starred_expr);
        let (wanted, got) = (targets.len() - usize::from(star.is_some()), items.len());
        if got < wanted || got > wanted && star.is_none() {
            let problem = if got < wanted { "not enough" } else { "too many" };
            let message = format!("{problem} values to unpack (expected {wanted}, got {got})");
            return Err(self.raise(VALUE_ERROR, message));
        }
        if let Some(at) = star {
            let rest = items.drain(at..at + got - wanted).collect();
            items.insert(at, self.sequence(SequenceKind::List, rest)?);
        }
        for (target, item) in targets.iter().zip(items) {
            self.set(target.as_starred_expr().map_or(target, |starred| &starred.value), item)?;
        }
        Ok(())
    }

    fn set_item(&mut self, whole: &Value, key: &Value, value: &Value) -> Result<()> {
        match whole {
            Value::Array(view) => self.set_cells(view, key, value),
            _ => self.set_element(whole, key, value),
        }
    }

    /// `target op= value`.
    fn update(&mut self, update: &ast::StmtAugAssign) -> Result<()> {
        if let Expr::Attribute(attribute) = &*update.target {
            let whole = self.eval(&attribute.value)?;
            let old = self.attribute(&whole, &attribute.attr)?;
            let new = self.updated(update, old)?;
            return self.set_attribute(&whole, &attribute.attr, new);
        }
        let Expr::Subscript(subscript) = &*update.target else {
            let old = self.eval(&update.target)?;
            let new = self.updated(update, old)?;
            return self.set(&update.target, new);
        };
        let (whole, key) = self.whole_and_key(subscript)?;
        let old = self.get_item(&whole, &key)?;
        let new = self.updated(update, old)?;
        self.set_item(&whole, &key, &new)
    }

    fn updated(&mut self, update: &ast::StmtAugAssign, old: Value) -> Result<Value> {
        let operand = self.eval(&update.value)?;
        self.at(update);
        self.in_place_operator(update.op, old, operand)
    }
}
