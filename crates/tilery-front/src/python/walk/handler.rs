//! `try` statements whose outcome is known at compile time.
//!
//! Either the body cannot raise, or it raises `KeyError` before it has done anything, as in
//! `try: rate = options["rate"]`. Other errors rest on sizes and values that no guard records.

use ruff_python_ast::{ExceptHandler, StmtTry};
use tilery_program::Node;

use super::Flow;
use crate::python::lower::for_each_node;
use crate::python::stop::Stop;
use crate::python::value::SequenceKind;
use crate::python::{Result, Tracer, Value};
use crate::{ErrorKind, Exception};

const CATCH_KEY_ERROR: [&str; 4] = ["KeyError", "LookupError", "Exception", "BaseException"];

impl Tracer<'_> {
    pub(super) fn try_statement(&mut self, code: &StmtTry) -> Result<Flow> {
        if !code.finalbody.is_empty() || code.is_star {
            return Err(self.refuse_try(code, "`try` with `finally` or `except*` is not supported"));
        }
        let (start, exits, pending) =
            (self.draft.nodes.len(), self.control.exits.len(), self.pending.is_some());
        let ended = self.block(&code.body);
        let mut may_stop = self.pending.is_some() != pending;
        for_each_node(&self.draft.nodes[start..], &mut |node| {
            may_stop |= matches!(node, Node::Event(event) if event.stops);
        });
        let is_untouched = self.draft.nodes.len() == start && self.control.exits.len() == exits;
        match ended {
            Err(stop) if !matches!(stop.kind, ErrorKind::Raises(_)) => Err(stop),
            Ok(Flow::Next) if !may_stop => self.block(&code.orelse),
            Ok(flow) if !may_stop => Ok(flow),
            Err(stop)
                if stop.kind == ErrorKind::Raises(Exception::Builtin("KeyError"))
                    && is_untouched
                    && !may_stop =>
            {
                self.handle_key_error(code, stop)
            }
            _ => {
                Err(self.refuse_try(code, "this `try` may meet an error other than a missing key"))
            }
        }
    }

    fn handle_key_error(&mut self, code: &StmtTry, error: Stop) -> Result<Flow> {
        for ExceptHandler::ExceptHandler(handler) in &code.handlers {
            let classes = self.eval_or_none(handler.type_.as_deref())?;
            let is_tuple = classes.is_sequence(SequenceKind::Tuple);
            let catches = |class: &Value| match class {
                Value::Library(name) => {
                    CATCH_KEY_ERROR.iter().any(|own| name.strip_prefix("builtins.") == Some(own))
                }
                _ => handler.type_.is_none(),
            };
            if if is_tuple { classes.elements().iter().any(catches) } else { catches(&classes) } {
                if handler.name.is_some() {
                    return Err(self.refuse_try(code, "`except ... as` is not supported"));
                }
                return self.block(&handler.body);
            }
        }
        Err(error)
    }

    fn refuse_try(&mut self, code: &StmtTry, message: &str) -> Stop {
        self.at(code);
        self.refuse(message, "put it around the call")
    }
}
