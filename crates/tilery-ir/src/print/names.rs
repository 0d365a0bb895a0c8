//! MLIR's names for values.
//!
//! A region names all its own values before those of the regions in it, each of which goes on
//! from there by itself.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::tokens::write_integer;
use crate::ops::{ConstantOperation, OpKind};
use crate::{Module, Operation, Scalar, Type, Value};

#[derive(Clone, Copy, Default)]
enum Stem {
    /// Of a value that the module does not define.
    #[default]
    Missing,
    Argument(u32),
    Result(u32),
    Word(u32),
}

/// Several results may share a stem, as `%0#0` and `%0#1` do.
#[derive(Clone, Copy, Default)]
struct Name {
    stem: Stem,
    position: u32,
    sharers: u32,
}

#[derive(Clone, Copy, Default)]
struct Counters {
    arguments: u32,
    results: u32,
    conflicts: u32,
}

#[derive(Default)]
pub(super) struct Names {
    names: SecondaryMap<Value, Name>,
    words: Vec<String>,
    in_scope: FxHashSet<String>,
}

impl Names {
    pub fn new(module: &Module) -> Self {
        let mut names = Self::default();
        names.region(module, &[], &module.operations, Counters::default());
        names
    }

    fn region(
        &mut self,
        module: &Module,
        arguments: &[Value],
        operations: &[Operation],
        mut next: Counters,
    ) {
        for &argument in arguments {
            self.names[argument] = Name { stem: Stem::Argument(next.arguments), ..Name::default() };
            next.arguments += 1;
        }
        let first_word = self.words.len();
        operations.iter().for_each(|operation| self.results(module, operation, &mut next));
        let own_words = first_word..self.words.len();
        for region in operations.iter().flat_map(Operation::regions) {
            self.region(module, &region.arguments, &region.operations, next);
        }
        for word in &self.words[own_words] {
            self.in_scope.remove(word);
        }
    }

    fn results(&mut self, module: &Module, operation: &Operation, next: &mut Counters) {
        let results = operation.results();
        let words: &[&str] = match operation.kind {
            _ if results.is_empty() => return,
            OpKind::Constant => &[&constant_word(module, operation)],
            kind => words(kind),
        };
        if words.is_empty() {
            next.results += 1;
            return self.share(Stem::Result(next.results - 1), results);
        }
        // Only the sizes and strides of a memref come several to a word.
        let (single, rest) = results.split_at(results.len().min(2));
        let groups = single.chunks(1).chain(rest.chunks((rest.len() / 2).max(1)));
        for (&word, group) in words.iter().zip(groups) {
            let stem = self.unique(word.to_owned(), next);
            self.share(stem, group);
        }
    }

    fn share(&mut self, stem: Stem, values: &[Value]) {
        for (position, &value) in (0..).zip(values) {
            self.names[value] = Name { stem, position, sharers: values.len() as u32 };
        }
    }

    fn unique(&mut self, mut word: String, next: &mut Counters) -> Stem {
        let stem = word.len();
        while self.in_scope.contains(&word) {
            word.truncate(stem);
            word.push('_');
            write_integer(&mut word, next.conflicts.into());
            next.conflicts += 1;
        }
        self.in_scope.insert(word.clone());
        self.words.push(word);
        Stem::Word(self.words.len() as u32 - 1)
    }

    pub fn write(&self, out: &mut String, value: Value) {
        let name = self.names[value];
        self.write_with(out, name, '#', name.position);
    }

    /// What comes before an operation's name.
    pub fn write_definitions(&self, out: &mut String, results: &[Value]) {
        let names = results.iter().map(|&result| self.names[result]);
        for (group, name) in names.filter(|name| name.position == 0).enumerate() {
            out.push_str(if group == 0 { "" } else { ", " });
            self.write_with(out, name, ':', name.sharers);
        }
        out.push_str(if results.is_empty() { "" } else { " = " });
    }

    /// Adds `mark` and `number` to a stem that is shared.
    fn write_with(&self, out: &mut String, name: Name, mark: char, number: u32) {
        out.push('%');
        match name.stem {
            Stem::Missing => out.push_str("undefined"),
            Stem::Word(word) => out.push_str(&self.words[word as usize]),
            Stem::Result(number) => write_integer(out, number.into()),
            Stem::Argument(number) => {
                out.push_str("arg");
                write_integer(out, number.into());
            }
        }
        if name.sharers > 1 {
            out.push(mark);
            write_integer(out, number.into());
        }
    }
}

fn words(kind: OpKind) -> &'static [&'static str] {
    match kind {
        OpKind::Alloc => &["alloc"],
        OpKind::Alloca => &["alloca"],
        OpKind::Dim => &["dim"],
        OpKind::Cast => &["cast"],
        OpKind::SubView => &["subview"],
        OpKind::ReinterpretCast => &["reinterpret_cast"],
        OpKind::AlignedPointer => &["intptr"],
        OpKind::StridedMetadata => &["base_buffer", "offset", "sizes", "strides"],
        OpKind::Deinterleave => &["res1", "res2"],
        OpKind::Scan => &["dest", "accumulated_value"],
        _ => &[],
    }
}

fn constant_word(module: &Module, constant: &Operation) -> String {
    let literal = ConstantOperation::try_from(constant).map(|constant| &constant.value().0[..]);
    match (module.type_of(constant.results[0]), literal) {
        (Type::I1, Ok(&[bits])) => (bits != 0).to_string(),
        (Type::Scalar(Scalar::Index), Ok(&[bits])) => format!("c{}", bits as i64),
        (Type::Scalar(scalar), Ok(&[bits])) if !scalar.is_float() => {
            format!("c{}_{scalar}", scalar.sign_extend(bits))
        }
        _ => "cst".to_owned(),
    }
}
