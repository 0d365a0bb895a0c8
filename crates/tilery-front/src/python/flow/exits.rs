//! `break`, `continue` and `return` under conditions that the run decides.
//!
//! A program has no jumps but `Break`. So an exit sets a flag, breaks out of each loop on its way,
//! and leaves the nodes up to its destination under a test of the flag.

use std::collections::BTreeMap;

use tilery_program::{Event, ExprId, Node};

use super::Region;
use super::merge::Path;
use crate::python::lower::for_each_node;
use crate::python::scope::{Bindings, is_slot};
use crate::python::walk::Flow;
use crate::python::{Result, Tracer, Value};

#[derive(Clone)]
pub struct Exit {
    pub flow: Flow,
    pub bindings: Bindings,
    /// The id of the event that stands for it, counted down from the top.
    marker: u32,
}

/// What takes the place of the markers of the exits that arrive together.
struct Arrivals {
    moves: BTreeMap<u32, Vec<Node>>,
    /// Whether one of them was taken, and whether none was.
    taken: ExprId,
    untaken: ExprId,
}

impl Tracer<'_> {
    /// Ends the current block in a way that the code around it does not follow.
    pub(super) fn depart(&mut self, end: Result<Flow>) -> Result<()> {
        let flow = match end {
            Ok(Flow::Gone) => return Ok(()),
            Ok(flow) => flow,
            Err(stop) => return self.raise_in_run(stop),
        };
        self.control.markers += 1;
        let (marker, bindings) = (u32::MAX - self.control.markers, self.scopes.bindings().clone());
        self.control.exits.push(Exit { flow, bindings, marker });
        self.facts.doubts += 1;
        self.draft.nodes.push(Node::Event(Event { id: marker, values: Vec::new(), stops: true }));
        Ok(())
    }

    /// Runs a function's body, and gives what it returns on whichever path the run takes.
    pub(in crate::python) fn function_body(
        &mut self,
        body: &[ruff_python_ast::Stmt],
    ) -> Result<Value> {
        let region = self.region();
        let end = match self.block(body) {
            Ok(Flow::Next) => Ok(Flow::Return(Value::None)),
            end => end,
        };
        let mut exits = self.take_exits(&region, |_| true);
        if !exits.is_empty() {
            // Only what outlives the call is merged.
            let mut slots = self.scopes.bindings().clone();
            slots.retain(|name, _| is_slot(name));
            self.scopes.replace(slots);
            exits.iter_mut().for_each(|exit| exit.bindings.retain(|name, _| is_slot(name)));
        }
        Ok(self.land(&region, exits, end, |flow| matches!(flow, Flow::Return(_)))?.1)
    }

    /// Runs code, at whose end the exits of one kind arrive.
    pub(in crate::python) fn landing(
        &mut self,
        arrives: fn(&Flow) -> bool,
        run: impl FnOnce(&mut Self) -> Result<Flow>,
    ) -> Result<Flow> {
        let region = self.region();
        let end = run(self);
        let exits = self.take_exits(&region, arrives);
        Ok(self.land(&region, exits, end, arrives)?.0)
    }

    /// Those of the region's exits that are `wanted`, in the order in which the run meets them.
    pub(in crate::python) fn take_exits(
        &mut self,
        region: &Region,
        wanted: fn(&Flow) -> bool,
    ) -> Vec<Exit> {
        let taken = self.control.exits.extract_if(region.exits.., |exit| wanted(&exit.flow));
        let (mut exits, nodes) = (Vec::from_iter(taken), &self.draft.nodes[region.nodes..]);
        exits.sort_by_cached_key(|exit| {
            nodes.iter().position(|x| leaves(x, &|id| id == exit.marker))
        });
        exits
    }

    /// Joins `exits` with the path that came to the region's `end`, if that `arrives` too.
    pub(in crate::python) fn land(
        &mut self,
        region: &Region,
        exits: Vec<Exit>,
        end: Result<Flow>,
        arrives: fn(&Flow) -> bool,
    ) -> Result<(Flow, Value)> {
        self.facts.doubts -= exits.len();
        let path = |exit: &Exit| Path::new(exit.bindings.clone(), exit.flow.value());
        let mut paths: Vec<_> = exits.iter().map(path).collect();
        match end {
            Ok(flow) if matches!(flow, Flow::Next) || arrives(&flow) => {
                if exits.is_empty() {
                    return Ok((Flow::Next, flow.value()));
                }
                paths.push(Path::new(self.scopes.bindings().clone(), flow.value()));
            }
            end if exits.is_empty() => return Ok((end?, Value::None)),
            end => self.depart(end)?,
        }
        self.site = region.site;
        let mut nodes = self.draft.nodes.split_off(region.nodes);
        let is_ours = |id| exits.iter().any(|exit| exit.marker == id);
        let first = nodes.iter().position(|node| leaves(node, &is_ours)).expect("an exit's marker");
        let loops = nodes[..=first].iter().filter_map(|node| match node {
            Node::Loop(certain) => Some(certain.id),
            _ => None,
        });
        let conditions = guard_clauses(&nodes, &exits).filter(|all| all.len() + 1 == paths.len());
        let value =
            self.merge(region, &mut paths, conditions.as_deref(), &Vec::from_iter(loops))?;
        if conditions.is_some() && paths.iter().all(|path| path.moves.is_empty()) {
            return Ok((Flow::Next, value));
        }
        let merged = self.draft.nodes.split_off(region.nodes);
        nodes.extend(paths.drain(exits.len()..).flat_map(|path| path.moves));
        let arrivals = self.arrivals(&exits, paths)?;
        self.draft.nodes.extend(arrivals.lower(nodes, false).into_iter().chain(merged));
        Ok((Flow::Next, value))
    }

    /// Makes the flag, which starts out false.
    fn arrivals(&mut self, exits: &[Exit], paths: Vec<Path>) -> Result<Arrivals> {
        let [no, yes] = [false, true].map(|value| self.constant(value));
        let flag = self.fresh_array(Vec::new(), Vec::new(), no)?;
        let mut moves = BTreeMap::new();
        for (exit, mut path) in exits.iter().zip(paths) {
            self.store_on(&mut path.moves, &flag, yes)?;
            moves.insert(exit.marker, path.moves);
        }
        let taken = self.load(&flag);
        Ok(Arrivals { moves, taken, untaken: self.not(taken) })
    }
}

/// The condition for each exit, if the nodes do nothing but take them.
fn guard_clauses(nodes: &[Node], exits: &[Exit]) -> Option<Vec<ExprId>> {
    let condition = |(node, exit): (&Node, &Exit)| {
        let Node::If { condition, then, otherwise } = node else { return None };
        let only_leaves = matches!(&then[..], [Node::Event(event)] if event.id == exit.marker);
        (only_leaves && otherwise.is_empty()).then_some(*condition)
    };
    (nodes.len() == exits.len()).then(|| nodes.iter().zip(exits).map(condition).collect())?
}

/// Whether `node` is or holds one of some markers.
fn leaves(node: &Node, is_ours: &impl Fn(u32) -> bool) -> bool {
    let mut found = false;
    for_each_node(std::slice::from_ref(node), &mut |node| {
        found |= matches!(node, Node::Event(event) if is_ours(event.id));
    });
    found
}

impl Arrivals {
    fn lower(&self, nodes: Vec<Node>, in_loop: bool) -> Vec<Node> {
        let (mut lowered, mut rest) = (Vec::new(), nodes.into_iter());
        while let Some(mut node) = rest.next() {
            if !leaves(&node, &|id| self.moves.contains_key(&id)) {
                lowered.push(node);
                continue;
            }
            if let Node::Event(marker) = &node {
                lowered.extend(self.moves[&marker.id].iter().cloned());
                lowered.extend(in_loop.then_some(Node::Break));
                break;
            }
            let is_loop = matches!(node, Node::Loop(_));
            for list in node.lists_mut() {
                *list = self.lower(std::mem::take(list), in_loop || is_loop);
            }
            lowered.push(node);
            let (condition, then) = match (in_loop, is_loop) {
                (true, false) => continue,
                (true, true) => (self.taken, vec![Node::Break]),
                (false, _) => (self.untaken, self.lower(rest.by_ref().collect(), false)),
            };
            lowered.push(Node::If { condition, then, otherwise: Vec::new() });
        }
        lowered
    }
}
