//! Generated code as C, with `min`, `max` and `floord` left for the reader to define.

use std::fmt::{self, Display, Formatter};

use super::{BinaryOp, Expr, Node};

/// How tightly an operator binds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Atom,
}

impl BinaryOp {
    /// A function has the level of an atom.
    fn notation(self) -> (&'static str, Level) {
        match self {
            Self::Add => ("+", Level::Sum),
            Self::Sub => ("-", Level::Sum),
            Self::Mul => ("*", Level::Product),
            Self::Div => ("/", Level::Product),
            Self::Rem => ("%", Level::Product),
            Self::FloorDiv => ("floord", Level::Atom),
            Self::Min => ("min", Level::Atom),
            Self::Max => ("max", Level::Atom),
            Self::Eq => ("==", Level::Comparison),
            Self::Le => ("<=", Level::Comparison),
            Self::Lt => ("<", Level::Comparison),
            Self::Ge => (">=", Level::Comparison),
            Self::Gt => (">", Level::Comparison),
            Self::And => ("&&", Level::And),
            Self::Or => ("||", Level::Or),
        }
    }
}

impl Expr {
    fn level(&self) -> Level {
        match self {
            Self::Binary(op, ..) => op.notation().1,
            Self::Neg(_) | Self::Int(..0) => Level::Product,
            Self::Int(_) | Self::Var(_) => Level::Atom,
        }
    }

    fn write_operand(&self, f: &mut Formatter<'_>, is_bare: bool) -> fmt::Result {
        if is_bare { write!(f, "{self}") } else { write!(f, "({self})") }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Var(id) => write!(f, "{id}"),
            Self::Neg(operand) => {
                f.write_str("-")?;
                operand.write_operand(f, operand.level() == Level::Atom)
            }
            Self::Binary(op, left, right) => match op.notation() {
                (name, Level::Atom) => write!(f, "{name}({left}, {right})"),
                (symbol, level) => {
                    // Compilers warn of a bare `&&` inside `||`.
                    let is_clear =
                        |operand: &Self| (level, operand.level()) != (Level::Or, Level::And);
                    left.write_operand(f, left.level() >= level && is_clear(left))?;
                    write!(f, " {symbol} ")?;
                    right.write_operand(f, right.level() > level && is_clear(right))
                }
            },
        }
    }
}

impl Display for Node {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}

impl Node {
    fn write(&self, f: &mut Formatter<'_>, indent: usize) -> fmt::Result {
        match self {
            Self::For { iterator: c, lower, upper, step, body } => {
                write!(f, "{:indent$}for (int {c} = {lower}; {c} <= {upper}; {c} += {step})", "")?;
                body.write_body(f, indent)
            }
            Self::If { condition, then, otherwise } => {
                write!(f, "{:indent$}if ({condition})", "")?;
                let Some(otherwise) = otherwise else { return then.write_body(f, indent) };
                then.write_braced(f, indent)?;
                f.write_str(" else")?;
                otherwise.write_braced(f, indent)?;
                writeln!(f)
            }
            Self::Block(nodes) => nodes.iter().try_for_each(|node| node.write(f, indent)),
            Self::Mark(mark, body) => {
                writeln!(f, "{:indent$}// {mark}", "")?;
                body.write(f, indent)
            }
            Self::Call { statement, arguments } => {
                let arguments: Vec<_> = arguments.iter().map(Expr::to_string).collect();
                writeln!(f, "{:indent$}{statement}({});", "", arguments.join(", "))
            }
        }
    }

    fn write_body(&self, f: &mut Formatter<'_>, indent: usize) -> fmt::Result {
        if matches!(self, Self::Block(_) | Self::Mark(..) | Self::If { otherwise: Some(_), .. }) {
            self.write_braced(f, indent)?;
            return writeln!(f);
        }
        writeln!(f)?;
        self.write(f, indent + 2)
    }

    fn write_braced(&self, f: &mut Formatter<'_>, indent: usize) -> fmt::Result {
        writeln!(f, " {{")?;
        self.write(f, indent + 2)?;
        write!(f, "{:indent$}}}", "")
    }
}
