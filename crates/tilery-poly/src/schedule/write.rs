//! Schedules as text that isl, and the reader, read back.

use std::fmt::{self, Display, Formatter};

use super::{Band, LoopKind, Schedule, ScheduleMap, Tree};
use crate::notation::FunctionList;
use crate::yaml::quoted;
use crate::{Affine, Dim, Id, Set, Tuple, UnionSet};

impl Display for ScheduleMap {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}\n{}", self.dates, self.context, self.options)
    }
}

impl Display for Schedule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        entry(f, 0, "domain", &self.domain)?;
        if self.context.formula.pieces.iter().any(|piece| piece.constraints().is_empty()) {
            return child(f, 0, &self.root);
        }
        writeln!(f, "child:")?;
        entry(f, 2, "context", self.context.with_tuple(Tuple::anonymous(0)))?;
        child(f, 2, &self.root)
    }
}

fn entry(f: &mut Formatter<'_>, indent: usize, key: &str, value: impl Display) -> fmt::Result {
    writeln!(f, "{:indent$}{key}: {}", "", quoted(value))
}

fn child(f: &mut Formatter<'_>, outer: usize, node: &Tree) -> fmt::Result {
    let indent = outer + 2;
    if !matches!(node, Tree::Leaf) {
        writeln!(f, "{:outer$}child:", "")?;
    }
    match node {
        Tree::Leaf => {}
        Tree::Sequence(children) => return filters(f, indent, "sequence", children),
        Tree::Set(children) => return filters(f, indent, "set", children),
        Tree::Band(own, _) => band(f, indent, own)?,
        Tree::Filter(filter, _) => entry(f, indent, "filter", filter)?,
        Tree::Mark(mark, _) => entry(f, indent, "mark", mark)?,
        Tree::Context(known, _) => entry(f, indent, "context", known)?,
        Tree::Guard(guard, _) => entry(f, indent, "guard", guard)?,
        Tree::Extension(extension, _) => entry(f, indent, "extension", extension)?,
        Tree::Expansion { expansion, contraction, .. } => {
            entry(f, indent, "contraction", contraction)?;
            entry(f, indent, "expansion", expansion)?;
        }
    }
    node.children().try_for_each(|below| child(f, indent, below))
}

fn filters(
    f: &mut Formatter<'_>,
    indent: usize,
    key: &str,
    children: &[(UnionSet, Tree)],
) -> fmt::Result {
    writeln!(f, "{:indent$}{key}:{}", "", if children.is_empty() { " []" } else { "" })?;
    children.iter().try_for_each(|(filter, below)| {
        entry(f, indent, "- filter", filter)?;
        child(f, indent + 2, below)
    })
}

fn band(f: &mut Formatter<'_>, indent: usize, band: &Band) -> fmt::Result {
    let members = band.members.iter().map(|member| member.value.clone()).collect();
    entry(f, indent, "schedule", FunctionList { name: None, members })?;
    if band.permutable {
        writeln!(f, "{:indent$}permutable: 1", "")?;
    }
    if band.members.iter().any(|member| member.coincident) {
        let flags: Vec<_> =
            band.members.iter().map(|own| if own.coincident { "1" } else { "0" }).collect();
        writeln!(f, "{:indent$}coincident: [ {} ]", "", flags.join(", "))?;
    }
    let options = options(band);
    if options.iter().len() == 0 { Ok(()) } else { entry(f, indent, "options", options) }
}

fn options(band: &Band) -> UnionSet {
    let (mut options, isolate) = (UnionSet::default(), Id::new("isolate"));
    for (at, member) in (0_i64..).zip(&band.members) {
        for (kind, is_isolated) in [(member.kind, false), (member.isolated_kind, true)] {
            let mut tuple = Tuple::named(Id::new(kind.name()), 1);
            if is_isolated {
                tuple = Tuple::pair(Tuple::named(isolate.clone(), 0), tuple);
            }
            if kind != LoopKind::Default {
                options.insert(Set::new(tuple, &[Affine::var(Dim::Out(0)).equals(at)]));
            }
        }
    }
    if let Some(isolated) = band.isolated.as_ref().filter(|set| set.rank() >= band.members.len()) {
        let ranks = [isolated.rank() - band.members.len(), band.members.len()];
        let [outer, members] = ranks.map(Tuple::anonymous);
        options.insert(isolated.with_tuple(Tuple::pair(outer, members).with_name(isolate)));
    }
    options
}
