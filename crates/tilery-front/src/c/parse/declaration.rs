//! Declarations and types, with the GNU extensions that system headers use.

use std::collections::HashMap;
use std::ffi::{c_char, c_long};
use std::rc::Rc;

use tilery_program::DType;

use super::{Name, Parser};
use crate::c::lexer::is_name;
use crate::c::syntax::{Home, Initial, Statement, Type, Variable, VariableId};
use crate::c::{Parsed, Refusal};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Word {
    /// A storage class, or a qualifier.
    Qualifier,
    /// With an argument in parentheses.
    Annotation,
    /// A part of the name of a built-in type.
    Basic,
    Tag,
    TypeOf,
}

fn classify(text: &str) -> Option<Word> {
    Some(match text.trim_matches('_') {
        "attribute" | "Alignas" | "declspec" if text.starts_with('_') => Word::Annotation,
        "asm" => Word::Annotation,
        "typeof" => Word::TypeOf,
        "const" | "volatile" | "restrict" | "inline" | "extension" | "thread" | "Thread_local"
        | "Noreturn" | "Atomic" | "Nonnull" | "Nullable"
            if text.starts_with("__")
                || text.as_bytes().get(1).is_some_and(u8::is_ascii_uppercase) =>
        {
            Word::Qualifier
        }
        _ => match text {
            "typedef" | "static" | "extern" | "auto" | "register" | "inline" | "const"
            | "volatile" | "restrict" => Word::Qualifier,
            "void" | "char" | "short" | "int" | "long" | "float" | "double" | "signed"
            | "unsigned" | "_Bool" | "_Complex" | "__int128" | "__signed__" => Word::Basic,
            "struct" | "union" | "enum" => Word::Tag,
            _ => return None,
        },
    })
}

fn basic_type(words: &[&str]) -> Type {
    let has = |word| words.contains(&word);
    let longs = words.iter().filter(|it| **it == "long").count();
    let bytes = match () {
        _ if has("void") => return Type::Other("`void`"),
        _ if has("_Complex") => return Type::Other("complex"),
        _ if has("__int128") || has("double") && longs > 0 => {
            return Type::Other("over 64 bits wide");
        }
        _ if has("_Bool") => return Type::Number(DType::Bool),
        _ if has("float") => return Type::Number(DType::F32),
        _ if has("double") => return Type::Number(DType::F64),
        _ if has("char") => 1,
        _ if has("short") => 2,
        _ => [4, size_of::<c_long>(), 8][longs.min(2)],
    };
    let is_unsigned = has("unsigned") || words == ["char"] && c_char::MIN == 0;
    let dtype = DType::from_kind(if is_unsigned { 'u' } else { 'i' }, bytes);
    Type::Number(dtype.expect("it is the size of an integer"))
}

/// What comes before the declarators.
struct Specifiers<'t> {
    ty: Type,
    qualifiers: Vec<&'t str>,
}

impl Specifiers<'_> {
    fn has(&self, words: &[&str]) -> bool {
        self.qualifiers.iter().any(|it| words.contains(&it.trim_matches('_')))
    }
}

impl<'t> Parser<'t> {
    pub(super) fn starts_declaration(&self) -> bool {
        self.starts_type(self.at)
    }

    pub(super) fn starts_type(&self, at: usize) -> bool {
        let text = self.tokens.text(at);
        match self.look_up(text) {
            Some(name) => matches!(name, Name::Type(..)),
            None => classify(text).is_some(),
        }
    }

    /// Passes qualifiers and annotations, and gives the former.
    fn qualifiers(&mut self) -> Vec<&'t str> {
        let mut qualifiers = Vec::new();
        loop {
            match classify(self.peek()) {
                Some(Word::Qualifier) => qualifiers.push(self.next()),
                Some(Word::Annotation) => {
                    self.next();
                    self.skip();
                }
                _ => return qualifiers,
            }
        }
    }

    fn specifiers(&mut self) -> Parsed<Specifiers<'t>> {
        let (mut named, mut basic, mut qualifiers) = (None, Vec::new(), self.qualifiers());
        loop {
            match (classify(self.peek()), self.look_up(self.peek()).cloned()) {
                (Some(Word::Basic), _) => basic.push(self.next()),
                (Some(Word::Tag), _) => named = Some(self.nested(Self::tagged)?),
                (Some(Word::TypeOf), _) => named = Some(self.type_of()),
                (_, Some(Name::Type(ty, declared))) if named.is_none() && basic.is_empty() => {
                    let name = self.next();
                    let is_outside = self.region.is_some_and(|start| declared < start);
                    if let (Type::Number(dtype), true) = (&ty, is_outside) {
                        self.typedefs.insert((name.to_owned(), *dtype));
                    }
                    named = Some(ty);
                }
                _ => break,
            }
            qualifiers.extend(self.qualifiers());
        }
        let mut specifiers = Specifiers { ty: named.unwrap_or(basic_type(&basic)), qualifiers };
        if specifiers.has(&["volatile", "Atomic"]) {
            specifiers.ty = Type::Other("volatile or atomic");
        }
        Ok(specifiers)
    }

    fn type_of(&mut self) -> Type {
        self.next();
        self.skip();
        Type::Other("of a type given by `typeof`")
    }

    fn tagged(&mut self) -> Parsed<Type> {
        let keyword = self.next();
        self.qualifiers();
        let tag = is_name(self.peek()).then(|| format!("{keyword} {}", self.next()));
        let (start, end) = (self.at, self.partners.get(&self.at).filter(|_| self.peek() == "{"));
        let end = end.copied();
        let scopes = if end.is_some() { self.scopes.len() - 1 } else { 0 };
        let known = self.scopes[scopes..].iter().rev().find_map(|it| it.get(tag.as_ref()?));
        let ty = match (known, keyword) {
            (Some(Name::Type(ty, _)), _) => ty.clone(),
            (_, "enum") => Type::Number(DType::U32),
            (_, "union") => Type::Other("a union"),
            _ => {
                self.records.push(HashMap::new());
                Type::Record(self.records.len() - 1)
            }
        };
        tag.inspect(|tag| self.bind(tag, Name::Type(ty.clone(), start)));
        if let Some(end) = end {
            self.next();
            match ty {
                Type::Record(record) => while self.at < end && self.fields(record).is_ok() {},
                Type::Number(_) => self.enumerators(end),
                _ => {}
            }
            self.at = end + 1;
        }
        Ok(ty)
    }

    fn fields(&mut self, record: usize) -> Parsed {
        let base = self.specifiers()?.ty;
        loop {
            let (name, mut ty) = self.declarator(base.clone())?;
            if self.eat(":") {
                self.skip_to(&[",", ";"]);
                ty = Type::Other("a bit-field");
            }
            self.records[record].extend(name.map(|at| (self.tokens.text(at).to_owned(), ty)));
            if !self.eat(",") {
                return self.expect(";");
            }
        }
    }

    fn enumerators(&mut self, end: usize) {
        while self.at < end {
            let id = self.declare(self.at, Type::Number(DType::I32), Home::Enumerator);
            self.next();
            let start = self.at;
            if self.eat("=") {
                self.variables[id].constant = self.assignment().ok().map(Rc::new);
            }
            self.at = start;
            self.skip_to(&[","]);
            self.next();
        }
    }

    fn declare(&mut self, declared: usize, ty: Type, home: Home) -> VariableId {
        let name = self.tokens.text(declared);
        let variable = Variable { name: name.to_owned(), ty, home, declared, constant: None };
        let id = self.variables.push(variable);
        self.bind(name, Name::Variable(id));
        id
    }

    /// The place of the name, if there is one, and its type.
    fn declarator(&mut self, mut ty: Type) -> Parsed<(Option<usize>, Type)> {
        self.qualifiers();
        if self.eat("*") {
            return self.nested(|this| this.declarator(Type::Pointer(ty.into())));
        }
        let (start, second) = (self.at, self.tokens.text(self.at + 1));
        let is_grouped = self.peek() == "(" && second != ")" && !self.starts_type(start + 1);
        let name = is_name(self.peek()).then_some(start);
        if is_grouped || name.is_some() {
            self.skip();
        }
        ty = self.suffixes(ty)?;
        self.qualifiers();
        if !is_grouped {
            return Ok((name, ty));
        }
        let end = std::mem::replace(&mut self.at, start + 1);
        let inner = self.nested(|this| this.declarator(ty));
        self.at = end;
        inner
    }

    fn suffixes(&mut self, ty: Type) -> Parsed<Type> {
        let (start, is_array) = (self.at, self.peek() == "[");
        if !is_array && !self.eat("(") {
            return Ok(ty);
        }
        if !is_array {
            let parameters = self.scoped(Self::parameters).unwrap_or_default();
            self.at = self.partners[&start] + 1;
            return Ok(Type::Function(parameters.into()));
        }
        self.next();
        let length = self.assignment().ok().map(Rc::new);
        self.at = self.partners[&start] + 1;
        Ok(Type::Array(self.nested(|this| this.suffixes(ty))?.into(), length))
    }

    fn parameters(&mut self) -> Parsed<Vec<VariableId>> {
        let mut parameters = Vec::new();
        loop {
            let base = self.specifiers()?.ty;
            let (name, ty) = self.declarator(base)?;
            // A name that follows an unknown type is not the parameter's `int`.
            let (name, ty) = match is_name(self.peek()) || self.peek() == "*" {
                true => self.declarator(Type::Other("of an unknown type"))?,
                false => (name, ty),
            };
            parameters.extend(name.map(|at| self.declare(at, ty, Home::Local)));
            self.skip_to(&[","]);
            if !self.eat(",") {
                return Ok(parameters);
            }
        }
    }

    /// As in a cast.
    pub(super) fn type_name(&mut self) -> Parsed<Type> {
        let base = self.specifiers()?.ty;
        Ok(self.declarator(base)?.1)
    }

    /// Reads the start of a function's definition, if that is what comes.
    pub(super) fn function_head(&mut self) -> Option<VariableId> {
        let base = self.specifiers().ok()?.ty;
        let (name, ty) = self.declarator(base).ok()?;
        let has_body = self.peek() == "{" || self.starts_declaration();
        let name = name.filter(|_| has_body && matches!(ty, Type::Function(_)))?;
        Some(self.declare(name, ty, Home::Defined))
    }

    pub(super) fn declaration(&mut self) -> Parsed<Vec<Statement>> {
        let (start, specifiers, mut statements) = (self.at, self.specifiers()?, Vec::new());
        let is_shared = specifiers.has(&["static", "extern"]) || self.scopes.len() == 1;
        let is_constant = specifiers.has(&["const"]) && !specifiers.has(&["extern"]);
        if self.region.is_some() && (is_shared && !is_constant || specifiers.has(&["typedef"])) {
            return Err(Refusal::new(start, "a region can only declare local variables")
                .advise("move the declaration before `#pragma scop`"));
        }
        while !self.eat(";") {
            let (name, ty) = self.declarator(specifiers.ty.clone())?;
            let name = name.ok_or_else(|| self.expected("a name"))?;
            if specifiers.has(&["typedef"]) {
                self.bind(self.tokens.text(name), Name::Type(ty, name));
            } else {
                let id = self.declare(name, ty, if is_shared { Home::Shared } else { Home::Local });
                let initial = self.initial_of(id, is_constant)?;
                statements.push(Statement::Declare(id, initial));
            }
            if self.peek() != ";" && !self.eat(",") {
                return Err(self.expected("`;`"));
            }
        }
        Ok(statements)
    }

    fn initial_of(&mut self, id: VariableId, is_constant: bool) -> Parsed<Option<Initial>> {
        if !self.eat("=") {
            return Ok(None);
        } else if self.region.is_some() {
            return self.initial().map(Some);
        }
        let start = self.at;
        self.variables[id].constant =
            is_constant.then(|| self.assignment().ok()).flatten().map(Rc::new);
        self.at = start;
        self.skip_to(&[",", ";"]);
        Ok(None)
    }

    fn initial(&mut self) -> Parsed<Initial> {
        if !self.eat("{") {
            return Ok(Initial::Value(self.assignment()?.into()));
        }
        let mut items = Vec::new();
        while !self.eat("}") {
            items.push(self.nested(Self::initial)?);
            if self.peek() != "}" {
                self.expect(",")?;
            }
        }
        Ok(Initial::List(items))
    }
}
