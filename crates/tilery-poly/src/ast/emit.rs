//! From affine code to [`Node`]s: neighbours share their tests, and exclusive ones become `else`.

use super::bounds::End;
use super::code::{Code, Item, Loop, Test};
use super::context::Context;
use super::lower::Speller;
use super::stride::Stride;
use super::{BinaryOp, Expr, Node};
use crate::Result;
use crate::formula::{Constraint, tidy, try_all};
use crate::linear::{Linear, Var};

/// The most branches in one chain of `else if`. Each is compared with all those before it.
const LONGEST_CHAIN: usize = 8;

impl Speller {
    pub fn block(&self, items: &mut [Item], context: &Context) -> Result<Node> {
        let mut nodes = self.nodes(items, context)?;
        Ok(if nodes.len() == 1 { nodes.remove(0) } else { Node::Block(nodes) })
    }

    fn nodes(&self, mut items: &mut [Item], context: &Context) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        while let Some(first) = items.first_mut() {
            let length = if first.guard.is_empty() {
                self.code(&mut first.code, context, &mut nodes)?;
                1
            } else {
                let (node, length) = self.branches(items, &mut Vec::new(), context)?;
                nodes.push(node);
                length
            };
            items = &mut items[length..];
        }
        Ok(nodes)
    }

    /// The `if` of the first item, and how many items it holds. The `failed` conditions are false.
    fn branches(
        &self,
        items: &mut [Item],
        failed: &mut Vec<Vec<Constraint>>,
        context: &Context,
    ) -> Result<(Node, usize)> {
        let (mut length, tests) = leading_run(items);
        let (run, rest) = items.split_at_mut(length);
        run.iter_mut().for_each(|item| item.guard.retain(|test| !tests.contains(test)));
        let known = constraints_of(&tests);
        let then = self.block(run, &context.assuming(known.clone()))?;
        let is_plain = known.len() == tests.len();
        let tests = still_needed(tests, failed, context)?;
        if tests.is_empty() {
            return Ok((then, length));
        }
        let mut otherwise = None;
        failed.push(known);
        if is_plain && failed.len() < LONGEST_CHAIN && is_exclusive(rest, failed, context)? {
            let (node, more) = self.branches(rest, failed, context)?;
            (otherwise, length) = (Some(Box::new(node)), length + more);
        }
        let condition = self.all_pass(&tests, context)?;
        Ok((Node::If { condition, then: Box::new(then), otherwise }, length))
    }

    fn code(&self, code: &mut Code, context: &Context, nodes: &mut Vec<Node>) -> Result<()> {
        match code {
            Code::Loop(own) => nodes.push(self.for_loop(own, context)?),
            Code::Mark(mark, body) => {
                nodes.push(Node::Mark(mark.clone(), Box::new(self.block(body, context)?)));
            }
            Code::Assume(facts, body) => {
                nodes.extend(self.nodes(body, &context.assuming(std::mem::take(facts)))?);
            }
            Code::Call(statement, arguments) => {
                let arguments = arguments.iter().map(|argument| self.value(argument, context));
                let arguments = arguments.collect::<Result<_>>()?;
                nodes.push(Node::Call { statement: statement.clone(), arguments });
            }
        }
        Ok(())
    }

    fn for_loop(&self, own: &mut Loop, context: &Context) -> Result<Node> {
        let Loop { depth, lower, upper, stride: Stride { step, offset }, coincident, body } = own;
        let iterator = Linear::var(Var::In(*depth));
        let above = lower.shared.iter().map(|first| iterator.clone() - first);
        let below = upper.shared.iter().map(|last| last.clone() - &iterator);
        let on_lattice = Constraint::zero((iterator.clone() - &*offset).modulo(step));
        let range = above.chain(below).map(Constraint::non_negative).chain([on_lattice]);
        let inside = context.assuming(tidy(range).unwrap_or_default());
        let lower = self.limit(lower, [BinaryOp::Max, BinaryOp::Min], context)?;
        Ok(Node::For {
            iterator: self.iterator_name(*depth),
            lower: lower.expect("a loop has a start"),
            upper: self.limit(upper, [BinaryOp::Min, BinaryOp::Max], context)?,
            step: step.to_i64()?,
            coincident: *coincident,
            body: Box::new(self.block(body, &inside)?),
        })
    }

    fn limit(
        &self,
        end: &End,
        [tightest, loosest]: [BinaryOp; 2],
        context: &Context,
    ) -> Result<Option<Expr>> {
        let values = |bounds: &[Linear]| {
            bounds.iter().map(|bound| self.value(bound, context)).collect::<Result<Vec<_>>>()
        };
        let mut alternatives = Vec::new();
        for list in &end.alternatives {
            alternatives.extend(Expr::fold(tightest, values(list)?));
        }
        let all = values(&end.shared)?.into_iter().chain(Expr::fold(loosest, alternatives));
        Ok(Expr::fold(tightest, all))
    }
}

fn constraints_of(tests: &[Test]) -> Vec<Constraint> {
    tests.iter().filter_map(Test::as_constraint).cloned().collect()
}

/// How many items at the front have some test in common, and those tests.
fn leading_run(items: &[Item]) -> (usize, Vec<Test>) {
    let mut shared = items[0].guard.clone();
    for (length, item) in items.iter().enumerate().skip(1) {
        if !shared.iter().any(|test| item.guard.contains(test)) {
            return (length, shared);
        }
        shared.retain(|test| item.guard.contains(test));
    }
    (items.len(), shared)
}

/// Whether the next run of items is skipped whenever one of the conditions holds.
fn is_exclusive(items: &[Item], conditions: &[Vec<Constraint>], context: &Context) -> Result<bool> {
    let Some(first) = items.first().filter(|first| !first.guard.is_empty()) else {
        return Ok(false);
    };
    let known =
        constraints_of(&if items.len() == 1 { first.guard.clone() } else { leading_run(items).1 });
    try_all(conditions.iter().rev(), |condition| {
        let is_related = |own: &Constraint| {
            known.iter().any(|other| {
                other.expr.terms().iter().any(|(var, _)| own.expr.mentions(&|x| x == var))
            })
        };
        Ok(condition.iter().any(is_related)
            && context.excludes(&[&condition[..], &known].concat())?)
    })
}

/// The tests, less those that pass anyway where the `failed` conditions are false.
fn still_needed(
    mut tests: Vec<Test>,
    failed: &[Vec<Constraint>],
    context: &Context,
) -> Result<Vec<Test>> {
    for at in (0..tests.len()).rev().filter(|_| !failed.is_empty()) {
        let test = tests.remove(at);
        let own = match &test {
            Test::Holds(constraint) => vec![vec![constraint.clone()]],
            Test::Any(cases) => cases.clone(),
        };
        if !context.implies_any(&constraints_of(&tests), &[&own[..], failed].concat())? {
            tests.insert(at, test);
        }
    }
    Ok(tests)
}
