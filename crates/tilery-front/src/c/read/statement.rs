//! Statements, declarations and branches.

use tilery_program::{Index, Node};

use super::scalars;
use super::{Number, Parsed, Reader, Refusal, Site};
use crate::c::syntax::{Expr, Initial, Kind, Statement, Type, VariableId};

/// The most cells of an array that is declared with values.
const MAX_INITIAL_CELLS: i64 = 1024;

impl Reader<'_> {
    pub(super) fn statements(&mut self, statements: &[Statement]) -> Parsed {
        statements.iter().try_for_each(|statement| match statement {
            Statement::Evaluate(expr) => self.effect(expr),
            Statement::Declare(id, initial) => self.declare(*id, initial.as_ref()),
            Statement::If(condition, [then, otherwise]) => {
                let parts =
                    if otherwise.is_empty() { conjuncts(condition) } else { vec![condition] };
                self.conditional(&parts, [then, otherwise])
            }
            Statement::For(repeat) => self.repeat(repeat),
        })
    }

    /// Each condition is a branch of its own, so that the affine ones stay so.
    fn conditional(
        &mut self,
        conditions: &[&Expr],
        [then, otherwise]: [&[Statement]; 2],
    ) -> Parsed {
        let Some((condition, rest)) = conditions.split_first() else {
            return self.statements(then);
        };
        self.at = condition.at;
        let test = self.test(condition)?;
        self.where_true(&test)?.iter().try_for_each(|points| self.note_border(points))?;
        let [(_, then), (_, otherwise)] = self.branches(&test, |this, holds| match holds {
            true => this.conditional(rest, [then, otherwise]),
            false => this.statements(otherwise),
        })?;
        self.push_branch(&test, then, otherwise);
        Ok(())
    }

    pub(super) fn push_branch(&mut self, test: &Number, then: Vec<Node>, otherwise: Vec<Node>) {
        match self.program.exprs[test.expr] {
            tilery_program::Expr::Constant(holds) => {
                self.nodes.extend(if holds.to_bool() { then } else { otherwise });
            }
            _ => self.nodes.push(Node::If { condition: test.expr, then, otherwise }),
        }
    }

    /// Reads the side where `test` holds and then the other, and joins their paths.
    pub(super) fn branches<T>(
        &mut self,
        test: &Number,
        read: impl Fn(&mut Self, bool) -> Parsed<T>,
    ) -> Parsed<[(T, Vec<Node>); 2]> {
        let points = self.where_true(test)?;
        let constant = test.exact.as_ref().and_then(|it| it.affine()?.as_constant());
        let mut side = |holds: bool| {
            self.apart(|this| {
                match &points {
                    _ if constant == Some(holds.into()) => return read(this, holds),
                    Some(points) if holds => this.restrict(points)?,
                    Some(points) => this.restrict(&points.complement()?)?,
                    None => this.path.is_doubtful = true,
                }
                this.path.is_in_branch = true;
                read(this, holds)
            })
        };
        let ((yes, then, first), (no, otherwise, second)) = (side(true)?, side(false)?);
        first.touched.intersection(&second.touched).for_each(|&site| self.touch(site));
        self.path.states = scalars::join(&self.path.states, [&first.states, &second.states]);
        Ok([(yes, then), (no, otherwise)])
    }

    fn declare(&mut self, id: VariableId, initial: Option<&Initial>) -> Parsed {
        let variable = self.variable(id);
        self.at = variable.declared;
        match (&variable.ty, initial) {
            (Type::Pointer(_), Some(Initial::Value(expr))) => {
                self.write_pointer(id, expr).map(drop)
            }
            (Type::Pointer(_), None) => {
                self.forget(id);
                Ok(())
            }
            (Type::Array(..), None) => Ok(()),
            (Type::Array(..), Some(initial)) => {
                let (site, mut room) =
                    (Site { variable: id, subscripts: Vec::new() }, MAX_INITIAL_CELLS);
                self.fill(site, Some(initial), &mut room)
            }
            (_, Some(Initial::List(_))) => {
                Err(Refusal::new(self.at, "only an array takes a list of values"))
            }
            (_, Some(Initial::Value(expr))) => {
                let value = self.number(expr)?;
                self.write_scalar(id, value, self.at).map(drop)
            }
            // No value is left from the iteration before.
            (_, None) => {
                let zero = self.constant(0_i64.into());
                self.write_scalar(id, zero, self.at).map(drop)
            }
        }
    }

    /// Gives a part of a new array its values, and zero where there are none.
    fn fill(&mut self, site: Site, initial: Option<&Initial>, room: &mut i64) -> Parsed {
        let (at, unfit) =
            (self.at, Refusal::new(self.at, "cannot match these values to the cells"));
        let unfit =
            unfit.advise("give each row its own braces, or declare the array before the region");
        let Type::Array(_, length) = self.type_at(&site) else {
            let value = match initial {
                Some(Initial::Value(expr)) => self.number(expr)?,
                Some(Initial::List(_)) => return Err(unfit),
                None => self.constant(0_i64.into()),
            };
            let value = self.convert(value, self.dtype_at(&site, at)?)?;
            let array = self.access(site, at);
            self.store(array, &value);
            return Ok(());
        };
        let items = match initial {
            Some(Initial::List(items)) => &items[..],
            Some(Initial::Value(_)) => return Err(unfit),
            None => &[],
        };
        let length = length.as_ref().map(|it| self.number(it)).transpose()?;
        let length =
            length.map_or(Some(items.len() as i64), |it| it.exact?.affine()?.as_constant());
        let length = length.filter(|it| (0..=*room).contains(it)).ok_or(unfit)?;
        *room -= length;
        for position in 0..length {
            let mut part = site.clone();
            part.subscripts.push(Index::from(position).into());
            self.fill(part, items.get(position as usize), room)?;
        }
        Ok(())
    }
}

/// The operands of a chain of `&&`.
pub fn conjuncts(mut condition: &Expr) -> Vec<&Expr> {
    let mut parts = Vec::new();
    while let Kind::And(sides) = &condition.kind {
        parts.push(&sides[1]);
        condition = &sides[0];
    }
    parts.push(condition);
    parts.reverse();
    parts
}
