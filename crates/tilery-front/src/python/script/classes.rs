//! The classes that a top level defines: plain ones, dataclasses and named tuples.

use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::effects::lists;
use super::functions::assigned;
use super::{Excerpt, Function, Script};
use crate::Error;

/// Methods that change how objects are made, or what their attributes are.
const SPECIAL: &str =
    "__new__ __getattr__ __getattribute__ __setattr__ __init_subclass__ __get__ __set__";

pub struct Class {
    pub name: String,
    pub form: Form,
    pub fields: Vec<String>,
    /// In order. A property's setter is `name=`, and a field's default factory is `name()`.
    pub members: Vec<(String, Member)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    Data { frozen: bool },
    Tuple,
}

pub enum Member {
    Function(Role, Function),
    Constant(Excerpt),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Method,
    Static,
    OfClass,
    Property,
}

impl Script {
    /// The class that the statement at `at` defines, if it does.
    pub fn class(&self, at: usize) -> Result<Option<Class>, Box<Error>> {
        let statement = &self.steps[at].statement;
        let Stmt::ClassDef(code) = statement else { return Ok(self.named_tuple(statement)) };
        let (name, form) = (code.name.to_string(), self.form(code)?);
        let mut class = Class { name, form, fields: Vec::new(), members: Vec::new() };
        for statement in &code.body {
            self.add_member(&mut class, statement).ok_or_else(|| self.refuse_class(statement))?;
        }
        Ok(Some(class))
    }

    fn refuse_class(&self, code: impl Ranged) -> Box<Error> {
        let advice =
            "use a dataclass, a named tuple, or a class of constants and methods with no base";
        self.refuse(self.first_line(code), "cannot define such a class without Python", advice)
    }

    fn form(&self, code: &ast::StmtClassDef) -> Result<Form, Box<Error>> {
        let is_named = |expr: &Expr, name: &str| self.full_name(expr).is_some_and(|x| x == name);
        let form = match (code.bases(), &code.decorator_list[..]) {
            _ if !code.keywords().is_empty() => None,
            ([], []) => Some(Form::Plain),
            ([base], []) if is_named(base, "object") => Some(Form::Plain),
            ([base], []) if is_named(base, "typing.NamedTuple") => Some(Form::Tuple),
            ([], [decorator]) => {
                let call = decorator.expression.as_call_expr();
                let keywords = call.map_or(&[][..], |call| &call.arguments.keywords);
                let flag = |k: &ast::Keyword| {
                    Some((k.arg.as_ref()?.to_string(), k.value.as_boolean_literal_expr()?.value))
                };
                let flags = keywords.iter().map(flag).collect::<Option<Vec<_>>>();
                let function = call.map_or(&decorator.expression, |call| &call.func);
                flags
                    .filter(|flags| {
                        flags.iter().all(|(x, _)| lists("frozen kw_only repr slots", x))
                    })
                    .filter(|_| is_named(function, "dataclasses.dataclass"))
                    .map(|flags| Form::Data { frozen: flags.contains(&("frozen".into(), true)) })
            }
            _ => None,
        };
        form.ok_or_else(|| self.refuse_class(&code.name))
    }

    fn add_member(&self, class: &mut Class, statement: &Stmt) -> Option<()> {
        let (name, value) = match statement {
            Stmt::Pass(_) => return Some(()),
            Stmt::Expr(code) => return code.value.is_literal_expr().then_some(()),
            Stmt::FunctionDef(def) => {
                let is_generated = class.form != Form::Plain && def.name.as_str() == "__init__";
                (!is_generated && !lists(SPECIAL, &def.name)).then_some(())?;
                class.members.push(self.method(def)?);
                return Some(());
            }
            Stmt::AnnAssign(field) => {
                let name = field.target.as_name_expr()?.id.to_string();
                let annotation = &self.text[field.annotation.range()];
                (!annotation.contains("InitVar") && !annotation.contains("KW_ONLY"))
                    .then_some(())?;
                class.fields.extend((!annotation.contains("ClassVar")).then(|| name.clone()));
                let Some(value) = &field.value else { return Some(()) };
                (name, &**value)
            }
            _ => assigned(statement).map(|(name, value)| (name.to_owned(), value))?,
        };
        let (name, value) = match value {
            Expr::Lambda(_) => return None,
            Expr::Call(call)
                if self.full_name(&call.func).is_some_and(|x| x == "dataclasses.field") =>
            {
                let mut keywords =
                    call.arguments.keywords.iter().filter(|k| k.arg.as_deref() != Some("repr"));
                let (only, None) = (keywords.next(), keywords.next()) else { return None };
                let Some(only) = only else { return Some(()) };
                match only.arg.as_deref()? {
                    "default" => (name, &only.value),
                    "default_factory" => (name + "()", &only.value),
                    _ => return None,
                }
            }
            _ => (name, value),
        };
        class.members.push((name, Member::Constant(self.expression(value))));
        Some(())
    }

    fn method(&self, def: &ast::StmtFunctionDef) -> Option<(String, Member)> {
        let (mut name, mut role) = (def.name.to_string(), Role::Method);
        for decorator in def.decorator_list.iter().map(|decorator| &decorator.expression) {
            match self.full_name(decorator).as_deref() {
                _ if self.jit_options(decorator).is_some() => {}
                Some("staticmethod") => role = Role::Static,
                Some("classmethod") => role = Role::OfClass,
                Some("property") => role = Role::Property,
                Some(setter) if setter == format!("{name}.setter") => name.push('='),
                _ => return None,
            }
        }
        Some((name, Member::Function(role, self.of_def(def))))
    }

    /// `Name = namedtuple("Name", "a b")`, or the same with a list of names.
    pub(super) fn named_tuple(&self, statement: &Stmt) -> Option<Class> {
        let (name, value) = assigned(statement)?;
        let call = value.as_call_expr().filter(|call| call.arguments.keywords.is_empty())?;
        (self.full_name(&call.func)? == "collections.namedtuple").then_some(())?;
        let texts = match &*call.arguments.args {
            [
                _,
                Expr::List(ast::ExprList { elts, .. }) | Expr::Tuple(ast::ExprTuple { elts, .. }),
            ] => &elts[..],
            [_, text] => std::slice::from_ref(text),
            _ => return None,
        };
        let texts = texts.iter().map(|x| Some(x.as_string_literal_expr()?.value.to_str()));
        let text = texts.collect::<Option<Vec<_>>>()?.join(" ").replace(',', " ");
        let fields = text.split_whitespace().map(str::to_owned).collect();
        Some(Class { name: name.to_owned(), form: Form::Tuple, fields, members: Vec::new() })
    }
}
