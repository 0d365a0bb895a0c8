//! Expressions, by precedence climbing.

use tilery_program::{Comparison, DType, Scalar};

use super::literal::literal;
use super::{Name, Parser};
use crate::c::lexer::is_name;
use crate::c::syntax::{Expr, Home, Kind, Operator, Type, Variable};
use crate::c::{Parsed, Refusal};

/// It bounds the height of the tree, which is walked recursively.
const MAX_TOKENS: usize = 20_000;

/// From the loosest to the tightest.
const PRECEDENCE: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

fn operator(text: &str) -> Option<Operator> {
    Some(match text {
        "+" => Operator::Add,
        "-" => Operator::Subtract,
        "*" => Operator::Multiply,
        "/" => Operator::Divide,
        "%" => Operator::Remainder,
        "<<" => Operator::ShiftLeft,
        ">>" => Operator::ShiftRight,
        "&" => Operator::And,
        "|" => Operator::Or,
        "^" => Operator::Xor,
        _ => return None,
    })
}

fn combined(text: &str, sides: Box<[Expr; 2]>) -> Kind {
    let comparison = match (text, operator(text)) {
        (_, Some(operator)) => return Kind::Arithmetic(operator, sides),
        ("&&", _) => return Kind::And(sides),
        ("||", _) => return Kind::Or(sides),
        ("==", _) => Comparison::Equal,
        ("!=", _) => Comparison::NotEqual,
        ("<", _) => Comparison::Less,
        ("<=", _) => Comparison::LessEqual,
        (">", _) => Comparison::Greater,
        _ => Comparison::GreaterEqual,
    };
    Kind::Compare(comparison, sides)
}

fn int(at: usize, value: i128) -> Expr {
    Expr { at, kind: Kind::Constant(Scalar::wrapped(DType::I32, value)) }
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let (start, mut expr) = (self.at, self.assignment()?);
        while self.eat(",") {
            self.check_length(start)?;
            expr = Expr { at: start, kind: Kind::Comma([expr, self.assignment()?].into()) };
        }
        Ok(expr)
    }

    fn check_length(&self, start: usize) -> Parsed {
        let message = || format!("this expression has over {MAX_TOKENS} tokens");
        if self.at - start > MAX_TOKENS { Err(Refusal::new(start, message())) } else { Ok(()) }
    }

    pub(super) fn assignment(&mut self) -> Parsed<Expr> {
        let (first, at) = (self.binary(0)?, self.at);
        let operator = self.peek().strip_suffix('=').and_then(operator);
        if self.eat("?") {
            let yes = self.nested(Self::expression)?;
            self.expect(":")?;
            let parts = [first, yes, self.nested(Self::assignment)?];
            Ok(Expr { at, kind: Kind::Conditional(parts.into()) })
        } else if operator.is_some() || self.peek() == "=" {
            self.next();
            let value = self.nested(Self::assignment)?;
            Ok(self.assign(at, operator, [first, value], false))
        } else {
            Ok(first)
        }
    }

    fn assign(
        &mut self,
        at: usize,
        operator: Option<Operator>,
        sides: [Expr; 2],
        old: bool,
    ) -> Expr {
        if let Kind::Variable(id) = sides[0].kind {
            self.assigned.push(id);
        }
        Expr { at, kind: Kind::Assign { operator, sides: sides.into(), gives_old: old } }
    }

    fn binary(&mut self, loosest: usize) -> Parsed<Expr> {
        let (start, mut expr) = (self.at, self.unary()?);
        let level = |text| PRECEDENCE.iter().position(|it| it.contains(&text));
        while let Some(level) = level(self.peek()).filter(|&level| level >= loosest) {
            self.check_length(start)?;
            let (at, text) = (self.at, self.next());
            expr = Expr { at, kind: combined(text, [expr, self.binary(level + 1)?].into()) };
        }
        Ok(expr)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let (at, text) = (self.at, self.next());
        let operand = |this: &mut Self| this.nested(Self::unary);
        let kind = match text {
            "-" => Kind::Negate(operand(self)?.into()),
            "+" => Kind::Promote(operand(self)?.into()),
            "~" => Kind::Complement(operand(self)?.into()),
            "!" => Kind::Not(operand(self)?.into()),
            "&" => Kind::Address(operand(self)?.into()),
            "*" => Kind::Subscript([operand(self)?, int(at, 0)].into()),
            "++" | "--" => {
                let target = operand(self)?;
                return Ok(self.assign(at, operator(&text[1..]), [target, int(at, 1)], false));
            }
            "sizeof" if self.eat("(") && self.starts_declaration() => {
                Kind::Constant((self.number_type()?.bytes() as u64).into())
            }
            "sizeof" => {
                return Err(Refusal::new(
                    at,
                    "in a region, `sizeof` only takes the type of a number",
                )
                .advise("compute it before the region"));
            }
            "(" if self.starts_declaration() => self.cast()?,
            _ => {
                self.at = at;
                return self.postfix();
            }
        };
        Ok(Expr { at, kind })
    }

    /// Reads the closing parenthesis too.
    fn number_type(&mut self) -> Parsed<DType> {
        match (self.at, self.nested(Self::type_name)?) {
            (_, Type::Number(dtype)) => self.expect(")").map(|()| dtype),
            (at, other) => Err(Refusal::new(
                at,
                format!("this type is {}, and not a number", other.describe()),
            )),
        }
    }

    fn cast(&mut self) -> Parsed<Kind> {
        let dtype = self.number_type()?;
        // This is how gcc spells `DBL_MAX` and its kin.
        let narrowed = self.peek().strip_suffix('L').and_then(literal);
        if let Some(value) = narrowed.filter(|it| it.dtype() == dtype && dtype == DType::F64) {
            self.next();
            return Ok(Kind::Constant(value));
        }
        Ok(Kind::Cast(dtype, self.nested(Self::unary)?.into()))
    }

    fn postfix(&mut self) -> Parsed<Expr> {
        let (start, mut expr) = (self.at, self.primary()?);
        loop {
            self.check_length(start)?;
            let (at, text) = (self.at, self.next());
            expr = match text {
                "[" => {
                    let index = self.nested(Self::expression)?;
                    self.expect("]")?;
                    Expr { at: expr.at, kind: Kind::Subscript([expr, index].into()) }
                }
                "++" | "--" => self.assign(at, operator(&text[1..]), [expr, int(at, 1)], true),
                "." | "->" => self.member(&expr, text)?,
                _ => {
                    self.at = at;
                    return Ok(expr);
                }
            };
        }
    }

    /// A member of a variable is a variable of its own.
    fn member(&mut self, whole: &Expr, sign: &str) -> Parsed<Expr> {
        let (at, field) = (self.at, self.next());
        let Kind::Variable(owner) = whole.kind else {
            return Err(Refusal::new(at, "a region cannot use an array of structs")
                .advise("keep each member in an array of its own"));
        };
        let Variable { name, ty, declared, .. } = &self.variables[owner];
        let record = if sign == "." { Some(ty) } else { ty.element() };
        let ty = match record {
            Some(Type::Record(record)) if self.region.is_none_or(|start| *declared < start) => {
                self.records[*record].get(field).cloned()
            }
            _ => None,
        };
        let name = format!("{name}{sign}{field}");
        let ty = ty.ok_or_else(|| Refusal::new(at, format!("cannot find the type of `{name}`")))?;
        let member = Variable { name, ty, home: Home::Shared, declared: *declared, constant: None };
        let id = self.members.entry((owner, field)).or_insert_with(|| self.variables.push(member));
        Ok(Expr { at, kind: Kind::Variable(*id) })
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let (at, text) = (self.at, self.peek());
        if self.eat("(") {
            if self.peek() == "{" {
                return Err(Refusal::new(at, "a region cannot hold a statement expression"));
            }
            let inner = self.nested(Self::expression)?;
            return self.expect(")").map(|()| inner);
        }
        let kind = match self.look_up(text) {
            _ if is_name(text) && self.tokens.text(at + 1) == "(" => return self.call(),
            Some(Name::Variable(id)) => Kind::Variable(*id),
            None if is_name(text) => {
                return Err(Refusal::new(at, format!("`{text}` is not declared"))
                    .advise("if it is a macro, give its -D or -I flag after `--`"));
            }
            _ => Kind::Constant(literal(text).ok_or_else(|| self.expected("a number or a name"))?),
        };
        self.next();
        Ok(Expr { at, kind })
    }

    fn call(&mut self) -> Parsed<Expr> {
        let (at, name, mut arguments) = (self.at, self.next(), Vec::new());
        let is_own = matches!(self.look_up(name), Some(&Name::Variable(id))
            if self.variables[id].home == Home::Defined
                || !matches!(self.variables[id].ty, Type::Function(_)));
        if is_own || !crate::c::read::is_library_function(name) {
            return Err(Refusal::new(at, format!("a region cannot call `{name}`"))
                .advise("call the functions of <math.h> that docs/c.md lists, or use a macro"));
        }
        self.next();
        while !self.eat(")") {
            arguments.push(self.nested(Self::assignment)?);
            if self.peek() != ")" {
                self.expect(",")?;
            }
        }
        Ok(Expr { at, kind: Kind::Call(name.to_owned(), arguments) })
    }
}
