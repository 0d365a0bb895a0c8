//! `zip`, `enumerate`, `map` and their kin.
//!
//! Each item is worked out when it is wanted, as in Python. So a loop over the rows of two arrays
//! stays a loop, and sees what earlier iterations wrote.

use ruff_python_ast::{Expr, Stmt};
use tilery_program::Index;

use crate::python::scope::Outer;
use crate::python::stop::VALUE_ERROR;
use crate::python::value::{Lazy, Record, RecordKind};
use crate::python::walk::Arguments;
use crate::python::{Result, Tracer, Value};

impl Tracer<'_> {
    /// Whether a loop over `iterable` is unfolded, since its items are not alike.
    pub(in crate::python) fn is_unrolled(&self, iterable: &Value) -> bool {
        match iterable {
            Value::Record(Record { kind: RecordKind::Lazy(lazy), items, .. }) => {
                matches!(lazy, Lazy::Chain | Lazy::Product)
                    || lazy.sources(items).iter().any(|source| self.is_unrolled(source))
            }
            Value::Sequence(_) | Value::Record(_) | Value::Str(_) => true,
            _ => false,
        }
    }

    pub(in crate::python) fn lazy_length(&mut self, lazy: Lazy, parts: &[Value]) -> Result<Index> {
        if lazy == Lazy::Generator {
            return Err(self
                .refuse("a generator in this place is not supported", "use a list comprehension"));
        }
        let lengths = lazy.sources(parts).iter().map(|source| self.length(source));
        let mut lengths = lengths.collect::<Result<Vec<_>>>()?.into_iter();
        let first = lengths.next().unwrap_or_else(|| 0.into());
        match lazy {
            Lazy::Chain => return Ok(lengths.fold(first, |total, length| total + length)),
            Lazy::Product => {
                let mut total = 1i64;
                for length in [first].into_iter().chain(lengths) {
                    total = total.saturating_mul(self.pin(&length, "the length of this range")?);
                }
                return self.check_length(total as usize).map(|()| total.into());
            }
            Lazy::Pairs => return self.at_least(first - 1, 0.into(), "whether there is a pair"),
            _ => {}
        }
        lengths.try_fold(first, |shortest, length| {
            if lazy == Lazy::StrictZip && !self.decide(length.equals(&shortest), "this length")? {
                return Err(self.raise(VALUE_ERROR, "zip() arguments have different lengths"));
            }
            Ok(-self.at_least(-shortest, -length, "which iterable is the shortest")?)
        })
    }

    pub(in crate::python) fn lazy_item(
        &mut self,
        lazy: Lazy,
        parts: &[Value],
        at: Index,
    ) -> Result<Value> {
        let (parts, at) = match lazy {
            Lazy::Product => return self.combination(parts, &at),
            Lazy::Reversed => (parts, self.length(&parts[0])? - 1 - &at),
            Lazy::Chain => self.link(parts, at)?,
            _ => (parts, at),
        };
        let items = lazy.sources(parts).iter().map(|source| self.item(source, at.clone()));
        let mut items = items.collect::<Result<Vec<_>>>()?;
        Ok(match lazy {
            Lazy::Zip | Lazy::StrictZip | Lazy::Product => Value::tuple(items),
            Lazy::Enumerate => {
                let number = self.index(&parts[0])? + at;
                Value::tuple(vec![self.integer(number), items.remove(0)])
            }
            Lazy::Pairs => Value::tuple(vec![items.remove(0), self.item(&parts[0], at + 1)?]),
            Lazy::Map => self.call(&parts[0], Arguments::of(items))?,
            Lazy::Values | Lazy::Items => {
                let (key, dict) = (items.remove(0), self.current(parts[0].clone())?);
                let value = self.entry(&dict, &key)?.ok_or_else(|| self.missing_key(&key))?;
                if lazy == Lazy::Items { Value::tuple(vec![key, value]) } else { value }
            }
            Lazy::Keys | Lazy::Reversed | Lazy::Chain | Lazy::Generator => items.remove(0),
        })
    }

    /// An item of a product, whose last part varies fastest.
    fn combination(&mut self, parts: &[Value], at: &Index) -> Result<Value> {
        let (mut at, mut items) = (self.pin(at, "this position in a product")?, Vec::new());
        for part in parts.iter().rev() {
            let length = self.item_count(part)?.max(1);
            items.insert(0, self.item(part, (at % length).into())?);
            at /= length;
        }
        Ok(Value::tuple(items))
    }

    /// The part of a chain that holds a position, and the position in it.
    fn link<'v>(&mut self, mut parts: &'v [Value], at: Index) -> Result<(&'v [Value], Index)> {
        let mut at = Index::from(self.pin(&at, "this position in a chain")?);
        while parts.len() > 1 {
            let length = self.length(&parts[0])?;
            if self.decide(at.below(&length), "the length of this iterable")? {
                break;
            }
            (parts, at) = (&parts[1..], at - length);
        }
        Ok((&parts[..1], at))
    }

    /// Runs a generator that was kept for later. Its parts are its code and its first iterable.
    /// Any other iterable is left as it is.
    pub(in crate::python) fn exhausted(&mut self, iterable: &Value) -> Result<Value> {
        let Value::Record(Record { kind: RecordKind::Lazy(Lazy::Generator), items, .. }) = iterable
        else {
            return self.current(iterable.clone());
        };
        let [Value::Closure(closure), first] = &items[..] else {
            unreachable!("a generator has two parts")
        };
        let Some(Stmt::Expr(code)) = closure.definition.body.first() else { unreachable!() };
        let Expr::Generator(each) = &*code.value else { unreachable!("it is a generator's code") };
        let site = self.site.replace(closure.definition.site);
        let items = self.without_writes(|tracer| {
            let element = &|tracer: &mut Self| tracer.eval(&each.elt);
            tracer.comprehend(Outer::Scope(closure.scope), first, &each.generators, element)
        });
        self.site = site;
        items.map(Value::tuple)
    }

    /// A variable gives its iterator away, so that nothing can see what is left of it.
    pub(in crate::python) fn take_iterator(&mut self, name: &str, value: &Value) -> Result<()> {
        if *value == Value::lazy(Lazy::Zip, Vec::new()) {
            return Err(self.refuse(format!("the iterator `{name}` is used twice"), KEEP_ITEMS));
        }
        if !self.scopes.bindings().contains_key(name) {
            let message = format!("the iterator `{name}` belongs to an enclosing scope");
            return Err(self.refuse(message, KEEP_ITEMS));
        }
        self.scopes.set(name, Value::lazy(Lazy::Zip, Vec::new()));
        Ok(())
    }
}

const KEEP_ITEMS: &str = "keep its items with `tuple(...)`";

impl Lazy {
    /// The iterables among an iterator's parts.
    fn sources(self, parts: &[Value]) -> &[Value] {
        if matches!(self, Self::Enumerate | Self::Map) { &parts[1..] } else { parts }
    }
}
