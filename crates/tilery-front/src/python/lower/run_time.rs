//! What is left to the run: checks, indices that come from the data, and loops.

use cranelift_entity::EntityRef;
use tilery_program::{DType, Event, ExprId, Index, Loop, LoopId, Node, Var};

use crate::Exception;
use crate::event::{Effect, Piece, Report};
use crate::python::facts::Span;
use crate::python::stop::Stop;
use crate::python::value::Number;
use crate::python::{Result, Tracer};
use crate::text::{Conversion, Format};

/// A string with numbers in it, which are only written out when it is printed or raised.
#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::python) struct Text(pub Vec<Part>);

#[derive(Clone, Debug, PartialEq)]
pub(in crate::python) enum Part {
    Literal(String),
    Number(Number, Format),
}

impl From<Part> for Text {
    fn from(part: Part) -> Self {
        Self(vec![part])
    }
}

impl Text {
    /// `template` with one of `numbers` for each `{}`.
    pub fn filled(template: &str, numbers: &[ExprId]) -> Self {
        let (mut parts, mut numbers) = (Vec::new(), numbers.iter());
        for literal in template.split("{}") {
            parts.push(Part::Literal(literal.to_owned()));
            let format = Format::converted(Conversion::Str);
            parts.extend(
                numbers.next().map(|&expr| Part::Number(Number { expr, weak: true }, format)),
            );
        }
        Self(parts)
    }
}

impl Tracer<'_> {
    /// Raises where `condition`, a `Bool` that mentions no axis, holds: now if that is known, and
    /// otherwise during the run. Each `{}` in `message` stands for one of `numbers`.
    pub(in crate::python) fn raise_if(
        &mut self,
        condition: ExprId,
        exception: Exception,
        message: &str,
        numbers: &[ExprId],
    ) -> Result<()> {
        let (known, text) = (self.test(condition), Text::filled(message, numbers));
        if known == Some(false) {
            return Ok(());
        }
        if let (Some(true), Some(message)) = (known, self.spelled_out(&text))
            && !self.facts.is_unsure()
        {
            return Err(self.raise(exception, message));
        }
        let then = vec![self.raise_event(self.raise(exception, ""), &text)?];
        self.draft.nodes.push(Node::If { condition, then, otherwise: Vec::new() });
        Ok(())
    }

    /// The text in this call, if its numbers are known before the run. They are not guarded.
    pub(in crate::python) fn spelled_out(&mut self, text: &Text) -> Option<String> {
        let part = |part: &Part| match part {
            Part::Literal(text) => Some(text.clone()),
            Part::Number(x, format) => Some(format.number(self.known(x.expr)?, x.weak)),
        };
        text.0.iter().map(part).collect()
    }

    /// The event that raises `error`, with `message` in place of its own.
    #[expect(clippy::boxed_local, reason = "every failure is made in a box")]
    pub(in crate::python) fn raise_event(&mut self, error: Stop, message: &Text) -> Result<Node> {
        self.event(Effect::Raise(error.report(&self.files)), message)
    }

    pub(in crate::python) fn event(&mut self, effect: Effect, text: &Text) -> Result<Node> {
        self.count_operation()?;
        let mut values = Vec::new();
        let piece = |part: &Part| match part {
            Part::Literal(text) => Piece::Text(text.clone()),
            Part::Number(x, format) => {
                values.push(x.expr);
                Piece::Number { dtype: self.dtype(*x), weak: x.weak, format: format.clone() }
            }
        };
        let pieces = text.0.iter().map(piece).collect();
        let (id, stops) = (self.draft.reports.len() as u32, matches!(effect, Effect::Raise(_)));
        self.draft.reports.push(Report { effect, pieces });
        Ok(Node::Event(Event { id, values, stops }))
    }

    pub(in crate::python) fn new_loop_id(&mut self) -> LoopId {
        self.draft.loops += 1;
        LoopId::new(self.draft.loops - 1)
    }

    /// An integer that mentions no axis, as an index for the rest of the current block. The caller
    /// vouches that it lies in `low..=high`, as after a check with [`Self::raise_if`].
    pub(in crate::python) fn bind_index(
        &mut self,
        value: ExprId,
        low: Index,
        high: Index,
    ) -> Index {
        let (id, value) = (self.new_loop_id(), self.cast(value, DType::I64));
        self.facts.bound.insert(id, Span { id, first: low, last: high });
        self.draft.nodes.push(Node::Bind { id, value });
        Index::var(Var::Loop(id))
    }

    /// A loop that runs `count` times, which must not be negative. `body` is traced once and is
    /// given the iteration. What it computes is only valid inside it, unless it is stored.
    pub(in crate::python) fn emit_loop(
        &mut self,
        count: Index,
        body: impl FnOnce(&mut Self, Index) -> Result<()>,
    ) -> Result<()> {
        let (id, start) = (self.new_loop_id(), self.draft.nodes.len());
        self.facts.loops.push(Span { id, first: 0.into(), last: count.clone() - 1 });
        self.facts.doubts += 1;
        let traced = body(self, Index::var(Var::Loop(id)));
        self.facts.doubts -= 1;
        self.facts.loops.pop();
        let body = self.draft.nodes.split_off(start);
        traced?;
        self.draft.nodes.push(Node::Loop(Loop {
            id,
            count: Some(count),
            carried: Vec::new(),
            body,
        }));
        Ok(())
    }
}
