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
            Self::Wide(digits) if digits.starts_with('-') => Level::Product,
            Self::Int(_) | Self::Wide(_) | Self::Var(_) => Level::Atom,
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
            Self::Wide(digits) => f.write_str(digits),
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
            Self::For { iterator: c, lower, upper, step, body, .. } => {
                write!(f, "{:indent$}for (int {c} = {lower}; ", "")?;
                match upper {
                    Some(Expr::Binary(BinaryOp::Sub, end, one)) if **one == Expr::Int(1) => {
                        write!(f, "{c} < {end}")?;
                    }
                    Some(last) => write!(f, "{c} <= {last}")?,
                    None => f.write_str("1")?,
                }
                write!(f, "; {c} += {step})")?;
                body.write_body(f, indent)
            }
            Self::If { condition, then, otherwise: None } => {
                write!(f, "{:indent$}if ({condition})", "")?;
                then.write_body(f, indent)
            }
            Self::If { .. } => {
                write!(f, "{:indent$}", "")?;
                self.write_chain(f, indent)?;
                writeln!(f)
            }
            Self::Block(nodes) => nodes.iter().try_for_each(|node| node.write(f, indent)),
            Self::Mark(mark, body) => {
                // Neither a line break nor a backslash may end the comment or carry it on.
                let text = mark.name().replace(|c: char| c.is_control() || c == '\\', " ");
                writeln!(f, "{:indent$}// {}", "", text.replace("??/", "? ?/"))?;
                body.write(f, indent)
            }
            Self::Call { statement, arguments } => {
                let arguments: Vec<_> = arguments.iter().map(Expr::to_string).collect();
                writeln!(f, "{:indent$}{statement}({});", "", arguments.join(", "))
            }
        }
    }

    /// An `if` and those in its `else`, each branch in braces.
    fn write_chain(&self, f: &mut Formatter<'_>, indent: usize) -> fmt::Result {
        let Self::If { condition, then, otherwise } = self else {
            return self.write_braced(f, indent);
        };
        write!(f, "if ({condition}) ")?;
        then.write_braced(f, indent)?;
        let Some(otherwise) = otherwise else { return Ok(()) };
        f.write_str(" else ")?;
        otherwise.write_chain(f, indent)
    }

    fn write_body(&self, f: &mut Formatter<'_>, indent: usize) -> fmt::Result {
        if matches!(self, Self::Block(_) | Self::Mark(..) | Self::If { otherwise: Some(_), .. }) {
            f.write_str(" ")?;
            self.write_braced(f, indent)?;
            return writeln!(f);
        }
        writeln!(f)?;
        self.write(f, indent + 2)
    }

    fn write_braced(&self, f: &mut Formatter<'_>, indent: usize) -> fmt::Result {
        writeln!(f, "{{")?;
        self.write(f, indent + 2)?;
        write!(f, "{:indent$}}}", "")
    }
}
