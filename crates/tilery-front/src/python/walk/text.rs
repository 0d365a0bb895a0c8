//! Formatted strings, and the statements that show them: `print`, `assert` and `raise`.

use std::iter::Peekable;
use std::rc::Rc;
use std::str::Chars;

use ruff_python_ast::{self as ast, ConversionFlag, Expr, InterpolatedStringElement as Element};
use ruff_text_size::Ranged;

use super::{Arguments, Flow};
use crate::python::lower::{Part, Text};
use crate::python::stop::{ASSERTION_ERROR, Stop};
use crate::python::value::{Number, Sequence, SequenceKind};
use crate::python::{Result, Tracer, Value};
use crate::text::{Conversion, Format, Spec};
use crate::{Effect, ErrorKind, Exception};

const EXCEPTIONS: [&str; 12] = [
    "ArithmeticError",
    "AssertionError",
    "Exception",
    "FloatingPointError",
    "IndexError",
    "KeyError",
    "NotImplementedError",
    "OverflowError",
    "RuntimeError",
    "TypeError",
    "ValueError",
    "ZeroDivisionError",
];

const MAX_TEXT: usize = 1 << 16;

impl Tracer<'_> {
    pub(in crate::python) fn print(&mut self, arguments: Arguments) -> Result<Value> {
        let (mut separator, mut end, mut flush) = (" ".into(), "\n".into(), false);
        for (name, value) in arguments.keywords {
            match (name.as_str(), value) {
                ("sep" | "end" | "file", Value::None) => {}
                ("sep", Value::Str(text)) => separator = text,
                ("end", Value::Str(text)) => end = text,
                ("flush", value) => flush = self.truth(&value)?,
                _ => {
                    let message = format!("this `{name}` of `print` is not supported");
                    return Err(self.refuse(message, "use `sep`, `end` and `flush`"));
                }
            }
        }
        let mut parts = self.joined(&arguments.positional, &separator, Conversion::Str)?;
        parts.push(Part::Literal(end.to_string()));
        let event = self.event(Effect::Print { flush }, &Text(parts))?;
        self.draft.nodes.push(event);
        Ok(Value::None)
    }

    pub(super) fn assertion(&mut self, code: &ast::StmtAssert) -> Result<Flow> {
        let verdict = self.test_code(&code.test)?;
        self.branch(verdict, &mut |tracer, holds| {
            if holds {
                return Ok(Flow::Next);
            }
            let message = tracer.message(code.msg.as_deref())?;
            tracer.at(code);
            Err(tracer.raise_text(ASSERTION_ERROR, message))
        })
    }

    pub(super) fn explicit_raise(&mut self, raise: &ast::StmtRaise) -> Result<Stop> {
        let (class, argument) = match raise.exc.as_deref() {
            Some(Expr::Call(call)) if call.arguments.len() > call.arguments.args.len().min(1) => {
                self.at(call);
                return Err(self.refuse("an exception can only have a message", "use an f-string"));
            }
            Some(Expr::Call(call)) => (Some(&*call.func), call.arguments.args.first()),
            class => (class, None),
        };
        let class = self.eval_or_none(class)?;
        let message = self.message(argument)?;
        self.at(raise);
        if let Value::Other(id, _) = class {
            return Ok(self.raise_text(Exception::Object(id), message));
        }
        let is_class = |name: &&str| class == Value::Library(format!("builtins.{name}").into());
        Ok(match EXCEPTIONS.into_iter().find(is_class) {
            Some(name) => self.raise_text(Exception::Builtin(name), message),
            None => self.refuse("cannot raise this", "raise a built-in error such as `ValueError`"),
        })
    }

    /// `sys.exit(message)`.
    pub(in crate::python) fn exit(&mut self, message: &Value) -> Result<Stop> {
        if !matches!(message, Value::Str(_) | Value::Text(_)) {
            return Ok(self.refuse("`sys.exit` needs a message here", "give it a string"));
        }
        let parts = self.formatted(message, Format::converted(Conversion::Str))?;
        Ok(self.raise_text(Exception::Builtin("SystemExit"), Text(parts)))
    }

    fn raise_text(&self, exception: Exception, text: Text) -> Stop {
        let mut stop = self.raise(exception, "it raises an exception");
        stop.text = Some(text);
        stop
    }

    /// An exception's message, or the code for it if that is beyond the subset.
    fn message(&mut self, code: Option<&Expr>) -> Result<Text> {
        let Some((code, site)) = code.zip(self.site) else { return Ok(Text::default()) };
        let format = Format::converted(Conversion::Str);
        match self.eval(code).and_then(|value| self.formatted(&value, format)) {
            Err(stop) if stop.kind == ErrorKind::Unsupported => {
                Ok(Part::Literal(self.files.get(site).text[code.range()].to_owned()).into())
            }
            parts => parts.map(Text),
        }
    }

    pub(super) fn f_string(&mut self, code: &ast::ExprFString) -> Result<Value> {
        let mut parts = Vec::new();
        for part in &code.value {
            parts.extend(match part {
                ast::FStringPart::Literal(text) => vec![Part::Literal(text.value.to_string())],
                ast::FStringPart::FString(fields) => self.interpolate(&fields.elements)?,
            });
        }
        self.string(parts)
    }

    fn interpolate(&mut self, elements: &[Element]) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        for element in elements {
            match element {
                Element::Literal(text) => parts.push(Part::Literal(text.value.to_string())),
                Element::Interpolation(field) => parts.extend(self.interpolate_field(field)?),
            }
        }
        Ok(parts)
    }

    fn interpolate_field(&mut self, field: &ast::InterpolatedElement) -> Result<Vec<Part>> {
        let value = self.eval(&field.expression)?;
        let spec = field.format_spec.as_ref().map(|spec| self.interpolate(&spec.elements));
        let spec = Text(spec.transpose()?.unwrap_or_default());
        self.at(field);
        let spec = self.constant_text(&spec)?;
        let shows_code = field.debug_text.is_some();
        let conversion = match field.conversion {
            ConversionFlag::None if shows_code && field.format_spec.is_none() => {
                Some(Conversion::Repr)
            }
            ConversionFlag::None => None,
            ConversionFlag::Str => Some(Conversion::Str),
            ConversionFlag::Repr | ConversionFlag::Ascii => Some(Conversion::Repr),
        };
        let spec = Spec::parse(&spec).ok_or_else(|| self.bad_format())?;
        let code = field.debug_text.as_ref().map(|code| Part::Literal(code.as_str().to_owned()));
        Ok(code.into_iter().chain(self.formatted(&value, Format { conversion, spec })?).collect())
    }

    /// `template % values`.
    pub(super) fn printf(&mut self, template: &str, values: &Value) -> Result<Value> {
        let mut values = match values {
            Value::Sequence(Sequence { kind: SequenceKind::Tuple, items, .. }) => items.iter(),
            single => std::slice::from_ref(single).iter(),
        };
        let (mut chars, mut parts) = (template.chars().peekable(), Vec::new());
        while let Some(next) = chars.next() {
            if next != '%' || chars.next_if_eq(&'%').is_some() {
                parts.push(Part::Literal(next.into()));
                continue;
            }
            let field = Spec::parse_printf(&mut chars).zip(values.next());
            let (spec, value) = field.ok_or_else(|| self.bad_format())?;
            parts.extend(self.printf_field(spec, value)?);
        }
        values.next().map_or(Ok(()), |_| Err(self.bad_format()))?;
        self.string(parts)
    }

    fn printf_field(&mut self, spec: Spec, value: &Value) -> Result<Vec<Part>> {
        let (conversion, kind, value) = match (spec.kind, value) {
            (Some('s'), _) => (Some(Conversion::Str), None, value.clone()),
            (Some('r'), _) => (Some(Conversion::Repr), None, value.clone()),
            (Some('d' | 'i' | 'u'), Value::Number(x)) => {
                (None, Some('d'), self.truncate(*x)?.into())
            }
            (kind, _) => (None, kind, value.clone()),
        };
        self.formatted(&value, Format { conversion, spec: Spec { kind, ..spec } })
    }

    /// `str.format(template, ...)`.
    pub(in crate::python) fn str_format(&mut self, mut arguments: Arguments) -> Result<Value> {
        let Some(Value::Str(template)) = arguments.positional.first().cloned() else {
            return Err(self.bad_format());
        };
        arguments.positional.remove(0);
        let (mut chars, mut parts, mut unnamed) = (template.chars().peekable(), Vec::new(), 0..);
        while let Some(next) = chars.next() {
            if !"{}".contains(next) || chars.next_if_eq(&next).is_some() {
                parts.push(Part::Literal(next.into()));
                continue;
            }
            let field = replacement_field(&mut chars).filter(|_| next == '{');
            let (name, format) = field.ok_or_else(|| self.bad_format())?;
            let value = match if name.is_empty() { unnamed.next() } else { name.parse().ok() } {
                Some(at) => arguments.positional.get(at),
                None => arguments.keywords.iter().find(|(key, _)| *key == name).map(|(_, v)| v),
            };
            parts.extend(self.formatted(value.ok_or_else(|| self.bad_format())?, format)?);
        }
        self.string(parts)
    }

    /// The `str` or `repr` of some values, one after the other.
    pub(in crate::python) fn as_string(
        &mut self,
        values: &[Value],
        how: Conversion,
    ) -> Result<Value> {
        let parts = self.joined(values, "", how)?;
        self.string(parts)
    }

    fn joined(&mut self, values: &[Value], separator: &str, how: Conversion) -> Result<Vec<Part>> {
        let items = values.iter().map(|value| self.formatted(value, Format::converted(how)));
        Ok(items.collect::<Result<Vec<_>>>()?.join(&Part::Literal(separator.to_owned())))
    }

    fn formatted(&mut self, value: &Value, format: Format) -> Result<Vec<Part>> {
        let is_repr = format.conversion == Some(Conversion::Repr);
        let is_plain = format.spec == Spec::default();
        let text = match value {
            Value::Number(x) => return Ok(vec![self.formatted_number(*x, format)?]),
            Value::Text(text) if is_plain && !is_repr => return Ok(text.0.clone()),
            Value::Sequence(sequence) if is_plain => return self.formatted_sequence(sequence),
            Value::Str(text) if !is_repr => text.to_string(),
            Value::Str(text)
                if text.chars().all(|c| matches!(c, ' '..='~') && !"'\\".contains(c)) =>
            {
                format!("'{text}'")
            }
            Value::None => "None".to_owned(),
            Value::DType(dtype) if !is_repr => dtype.name().to_owned(),
            _ => {
                let message = format!("cannot turn {} into text here", self.describe(value));
                return Err(self.refuse(message, "show numbers and strings, such as `u.max()`"));
            }
        };
        let spec = Some(format.spec).filter(Spec::suits_string).ok_or_else(|| self.bad_format())?;
        Ok(vec![Part::Literal(spec.string(&text))])
    }

    fn formatted_number(&mut self, x: Number, format: Format) -> Result<Part> {
        let dtype = self.dtype(x);
        let suits = match format.conversion {
            Some(_) => format.spec.suits_string(),
            None => format.spec.suits_number(dtype.is_float()),
        };
        if dtype.is_complex() {
            return Err(self.refuse("cannot show a complex number", "show `z.real` and `z.imag`"));
        }
        if suits { Ok(Part::Number(x, format)) } else { Err(self.bad_format()) }
    }

    fn formatted_sequence(&mut self, sequence: &Sequence) -> Result<Vec<Part>> {
        let [open, close] = match (sequence.kind, sequence.items.len()) {
            (SequenceKind::List, _) => ["[", "]"],
            (SequenceKind::Tuple, 1) => ["(", ",)"],
            (SequenceKind::Tuple, _) => ["(", ")"],
            _ => return Err(self.refuse("cannot turn this into text", "show its items")),
        }
        .map(|bracket| vec![Part::Literal(bracket.to_owned())]);
        Ok([open, self.joined(&sequence.items, ", ", Conversion::Repr)?, close].concat())
    }

    /// A plain string, unless it has numbers that are not constants.
    fn string(&mut self, parts: Vec<Part>) -> Result<Value> {
        let size = |part: &Part| if let Part::Literal(text) = part { text.len().max(1) } else { 1 };
        if parts.iter().map(size).sum::<usize>() > MAX_TEXT {
            return Err(self.limit(format!("this string is over {MAX_TEXT} bytes long")));
        }
        let varies =
            |part: &Part| matches!(part, Part::Number(x, _) if self.as_constant(x.expr).is_none());
        let (is_constant, text) = (!parts.iter().any(varies), Text(parts));
        Ok(if is_constant {
            Value::Str(self.constant_text(&text)?.into())
        } else {
            Value::Text(Rc::new(text))
        })
    }

    /// Text whose numbers are constants, or integers that are then compiled in.
    fn constant_text(&mut self, text: &Text) -> Result<String> {
        for part in &text.0 {
            if let Part::Number(x, _) = part
                && self.as_constant(x.expr).is_none()
            {
                let index = self.index(&(*x).into())?;
                self.pin(&index, "this format")?;
            }
        }
        self.spelled_out(text).ok_or_else(|| self.bad_format())
    }

    fn bad_format(&self) -> Stop {
        let advice = "give each value one format that suits it, such as `.3e` or `5d`";
        self.refuse("this format is not supported for these values", advice)
    }
}

/// Reads `name!conversion:spec}`.
fn replacement_field(chars: &mut Peekable<Chars>) -> Option<(String, Format)> {
    let field: String = std::iter::from_fn(|| chars.next_if(|&c| !"{}".contains(c))).collect();
    chars.next_if_eq(&'}')?;
    let (name, spec) = field.split_once(':').unwrap_or((&field, ""));
    let (name, conversion) = match name.split_once('!') {
        None => (name, None),
        Some((name, "s")) => (name, Some(Conversion::Str)),
        Some((name, "r")) => (name, Some(Conversion::Repr)),
        Some(_) => return None,
    };
    Some((name.to_owned(), Format { conversion, spec: Spec::parse(spec)? }))
}
