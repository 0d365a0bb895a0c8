//! Schedules from isl's text.

use std::str::FromStr;

use super::{Band, LoopKind, Member, Schedule, ScheduleMap, Tree};
use crate::budget::metered;
use crate::int::Int;
use crate::linear::Linear;
use crate::notation::FunctionList;
use crate::yaml::Reader;
use crate::{Error, Function, Id, Map, Result, Set, Tuple, UnionFunction, UnionMap, UnionSet};

impl FromStr for Schedule {
    type Err = Error;

    /// A context node just below the domain becomes [`Schedule::context`].
    fn from_str(text: &str) -> Result<Self> {
        metered(|| Reader::read(text, schedule))
    }
}

impl FromStr for ScheduleMap {
    type Err = Error;

    /// The options, or the context and the options, may be left out.
    fn from_str(text: &str) -> Result<Self> {
        metered(|| {
            Reader::read(text, |reader| {
                let (dates, start) = (reader.bare_object()?, reader.offset());
                let known =
                    if reader.is_done() { Set::params(&[]) } else { reader.bare_object()? };
                let context = as_params(&known)
                    .ok_or_else(|| reader.error(start, "a context constrains only parameters"))?;
                let start = reader.offset();
                let options =
                    if reader.is_done() { UnionMap::default() } else { reader.bare_object()? };
                if let Some(stray) = options.iter().map(Map::output).find(|it| !is_option(it)) {
                    return Err(reader.error(start, format!("`{stray}` is not an option")));
                }
                Ok(Self { dates, context, options })
            })
        })
    }
}

fn is_option(tuple: &Tuple) -> bool {
    match (tuple.name().map(Id::name), tuple.rank()) {
        (Some(name), 1) => LoopKind::ALL.iter().any(|kind| kind.name() == name),
        other => other == (Some("separation_class"), 2),
    }
}

fn as_params(set: &Set) -> Option<Set> {
    (set.rank() == 0).then(|| Set { tuple: None, formula: set.formula.clone() })
}

pub(crate) fn schedule(reader: &mut Reader) -> Result<Schedule> {
    let (start, mut domain, mut root) = (reader.offset(), None, Tree::Leaf);
    reader.mapping(&mut |reader, key, offset| {
        match key {
            "domain" => domain = Some(reader.object()?),
            "child" => root = node(reader)?,
            _ => {
                return Err(
                    reader.error(offset, format!("expected `domain` or `child`, found `{key}`"))
                );
            }
        }
        Ok(())
    })?;
    let domain = domain.ok_or_else(|| reader.error(start, "a schedule needs a `domain`"))?;
    if let Tree::Context(known, child) = &mut root
        && let Some(context) = as_params(known)
    {
        return Ok(Schedule { domain, context, root: std::mem::replace(child, Tree::Leaf) });
    }
    Ok(Schedule { domain, context: Set::params(&[]), root })
}

/// What has been read of a node. The offsets are those of the keys.
#[derive(Default)]
struct Fields {
    /// The node, with a leaf for its child.
    node: Option<Tree>,
    child: Option<(usize, Tree)>,
    contraction: Option<(usize, UnionFunction)>,
    permutable: Option<(usize, bool)>,
    coincident: Option<(usize, Vec<bool>)>,
    options: Option<(usize, UnionSet)>,
}

fn node(reader: &mut Reader) -> Result<Tree> {
    let (start, mut fields) = (reader.offset(), Box::<Fields>::default());
    reader.mapping(&mut |reader, key, offset| match key {
        "child" => node(reader).map(|child| fields.child = Some((offset, child))),
        "sequence" => fields.set_node(Tree::Sequence(children(reader)?), reader, offset),
        "set" => fields.set_node(Tree::Set(children(reader)?), reader, offset),
        _ => fields.read(reader, key, offset),
    })?;
    fields.finish(start).map_err(|(offset, message)| reader.error(offset, message))
}

fn children(reader: &mut Reader) -> Result<Vec<(UnionSet, Tree)>> {
    let mut children = Vec::new();
    reader.list(&mut |reader| match (reader.offset(), node(reader)?) {
        (_, Tree::Filter(filter, child)) => {
            children.push((filter, *child));
            Ok(())
        }
        (start, _) => Err(reader.error(start, "the children of a sequence or a set are filters")),
    })?;
    Ok(children)
}

impl Fields {
    fn read(&mut self, reader: &mut Reader, key: &str, offset: usize) -> Result<()> {
        match key {
            "contraction" => self.contraction = Some((offset, reader.object()?)),
            "permutable" => self.permutable = Some((offset, reader.flag()?)),
            "options" => self.options = Some((offset, reader.object()?)),
            "coincident" => {
                let mut flags = Vec::new();
                reader.list(&mut |reader| reader.flag().map(|flag| flags.push(flag)))?;
                self.coincident = Some((offset, flags));
            }
            _ => self.set_node(childless(reader, key, offset)?, reader, offset)?,
        }
        Ok(())
    }

    fn set_node(&mut self, node: Tree, reader: &Reader, offset: usize) -> Result<()> {
        match self.node.replace(node) {
            None => Ok(()),
            Some(_) => Err(reader.error(offset, "this starts a second node: put it under `child`")),
        }
    }

    fn finish(mut self: Box<Self>, start: usize) -> Result<Tree, (usize, String)> {
        let mut node =
            self.node.take().ok_or((start, "this node has no kind, such as `schedule`".into()))?;
        match &mut node {
            Tree::Band(band, _) => self.complete(band)?,
            Tree::Expansion { contraction, .. } => {
                let missing = (start, "an expansion needs a `contraction`".into());
                *contraction = self.contraction.take().ok_or(missing)?.1;
            }
            _ => {}
        }
        if let Some(place) = node.only_child()
            && let Some((_, child)) = self.child.take()
        {
            *place = child;
        }
        let offsets = [
            self.child.map(|own| own.0),
            self.contraction.map(|own| own.0),
            self.permutable.map(|own| own.0),
            self.coincident.map(|own| own.0),
            self.options.map(|own| own.0),
        ];
        let stray = offsets.into_iter().flatten().min();
        stray.map_or(Ok(node), |offset| Err((offset, "this kind of node has no such key".into())))
    }

    fn complete(&mut self, band: &mut Band) -> Result<(), (usize, String)> {
        band.permutable = self.permutable.take().is_some_and(|(_, flag)| flag);
        if let Some((offset, flags)) = self.coincident.take() {
            if flags.len() != band.members.len() {
                let counts = format!("{} flags for {} members", flags.len(), band.members.len());
                return Err((offset, format!("there are {counts}")));
            }
            band.members.iter_mut().zip(flags).for_each(|(member, flag)| member.coincident = flag);
        }
        let Some((offset, options)) = self.options.take() else { return Ok(()) };
        options.into_iter().try_for_each(|option| band.apply(option)).map_err(|why| (offset, why))
    }
}

/// A node whose child is yet to come.
fn childless(reader: &mut Reader, key: &str, offset: usize) -> Result<Tree> {
    let child = Box::new(Tree::Leaf);
    Ok(match key {
        "leaf" => Tree::Leaf,
        "schedule" => {
            let members = reader.object::<FunctionList>()?.members;
            let is_stray = |function: &Function| *function.output() != Tuple::anonymous(1);
            if members.iter().flat_map(UnionFunction::iter).any(is_stray) {
                return Err(reader.error(offset, "each member of a band needs one unnamed value"));
            }
            Tree::Band(Band::new(members.into_iter().map(Member::of).collect()), child)
        }
        "filter" => Tree::Filter(reader.object()?, child),
        "mark" => Tree::Mark(Id::new(&reader.string()?), child),
        "context" => Tree::Context(reader.object()?, child),
        "guard" => Tree::Guard(reader.object()?, child),
        "extension" => Tree::Extension(reader.object()?, child),
        "expansion" => {
            Tree::Expansion { expansion: reader.object()?, contraction: <_>::default(), child }
        }
        "domain" => return Err(reader.error(offset, "only the root has a `domain`")),
        _ => return Err(reader.error(offset, format!("no node has the key `{key}`"))),
    })
}

impl Tree {
    fn only_child(&mut self) -> Option<&mut Tree> {
        match self {
            Self::Leaf | Self::Sequence(_) | Self::Set(_) => None,
            Self::Band(_, child)
            | Self::Filter(_, child)
            | Self::Mark(_, child)
            | Self::Context(_, child)
            | Self::Guard(_, child)
            | Self::Extension(_, child)
            | Self::Expansion { child, .. } => Some(child),
        }
    }
}

impl Band {
    /// Takes `isolate[outer -> members]`, `kind[member]` or `[isolate[] -> kind[member]]`.
    fn apply(&mut self, option: Set) -> Result<(), String> {
        let is_named = |tuple: &Tuple, name| tuple.name().is_some_and(|own| own.name() == name);
        let tuple = option.tuple().ok_or("an option needs a name")?.clone();
        let (named, is_isolated) = match tuple.halves() {
            Some((_, members)) if is_named(&tuple, "isolate") => {
                if members.rank() != self.members.len() || self.isolated.replace(option).is_some() {
                    return Err("a band has one `isolate`, with a dimension for each member".into());
                }
                return Ok(());
            }
            // isl ignores it in a tree, where `isolate` takes its place.
            Some(_) if is_named(&tuple, "separation_class") => return Ok(()),
            Some((scope, kind)) if is_named(scope, "isolate") => (kind, true),
            _ => (&tuple, false),
        };
        let kind = LoopKind::ALL.into_iter().find(|kind| is_named(named, kind.name()));
        let kind =
            kind.filter(|_| tuple.rank() == 1).ok_or(format!("`{tuple}` is not an option"))?;
        for (at, member) in (0_i64..).zip(&mut self.members) {
            let position = Linear::constant(Int::from(at));
            let here = option.formula.substitute(&|var| var.is_output().then(|| position.clone()));
            let place = if is_isolated { &mut member.isolated_kind } else { &mut member.kind };
            if !here.is_empty().map_err(|error| error.to_string())?
                && std::mem::replace(place, kind) != LoopKind::Default
            {
                return Err(format!("member {at} has two kinds"));
            }
        }
        Ok(())
    }
}
