//! Writes what a builder records as a NumPy function, so that one front end checks both.

use std::collections::BTreeMap;
use std::panic::Location;

use crate::Error;

/// A longer operand gets a line of its own, which also bounds how deep expressions nest.
const MAX_INLINE: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Variable,
    /// A variable that is declared to hold a number.
    Number,
    /// A subscript of a variable, or of such a subscript.
    Cells,
    Value,
}

struct Node {
    part: Part,
    /// Text with `{}` for each operand.
    template: String,
    operands: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Listing {
    /// An operand comes before its user.
    nodes: Vec<Node>,
    parameters: Vec<String>,
    body: String,
    /// For each open block, how long the body was at its start.
    blocks: Vec<usize>,
    mistake: Option<String>,
}

impl Listing {
    pub fn add(&mut self, part: Part, template: String, operands: Vec<usize>) -> usize {
        let of_value = operands.first().is_some_and(|&whole| self.kind(whole) == Part::Value);
        let part = if of_value { Part::Value } else { part };
        self.nodes.push(Node { part, template, operands });
        self.nodes.len() - 1
    }

    /// The number in its name keeps it apart from keywords and from every other name.
    pub fn variable(&mut self, name: &str) -> usize {
        let letters: String =
            name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
        let start = letters.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        self.add(Part::Variable, format!("{start}_{}", self.nodes.len()), Vec::new())
    }

    pub fn parameter(&mut self, part: Part, name: &str) -> usize {
        let id = self.variable(name);
        self.nodes[id].part = part;
        self.parameters.push(self.nodes[id].template.clone());
        id
    }

    pub fn kind(&self, id: usize) -> Part {
        self.nodes[id].part
    }

    pub fn statement(&mut self, template: &str, operands: &[usize], at: &Location) {
        let (mut texts, mut pending) = (BTreeMap::new(), operands.to_vec());
        while let Some(id) = pending.pop() {
            if texts.insert(id, String::new()).is_none() {
                pending.extend(&self.nodes[id].operands);
            }
        }
        let origin = format!("  # {}:{}", at.file().escape_debug(), at.line());
        for id in texts.keys().copied().collect::<Vec<_>>() {
            let mut text = fill(&self.nodes[id].template, &self.nodes[id].operands, &texts);
            if text.len() > MAX_INLINE
                && !self.nodes[id].operands.is_empty()
                && !operands.contains(&id)
            {
                self.line(&format!("_{id} = {text}{origin}"));
                text = format!("_{id}");
            }
            texts.insert(id, text);
        }
        self.line(&(fill(template, operands, &texts) + &origin));
    }

    pub fn open(&mut self) {
        self.blocks.push(self.body.len());
    }

    pub fn close(&mut self) {
        if self.blocks.last() == Some(&self.body.len()) {
            self.line("pass");
        }
        self.blocks.pop();
    }

    pub fn fail(&mut self, message: String) {
        self.mistake.get_or_insert(message);
    }

    pub fn text(&self) -> Result<String, Error> {
        self.mistake.clone().map_or(Ok(()), |message| Err(Error::Usage(message)))?;
        let body = if self.body.is_empty() { "    pass\n" } else { &self.body };
        Ok(format!("import numpy as np\n\ndef kernel({}):\n{body}", self.parameters.join(", ")))
    }

    fn line(&mut self, text: &str) {
        self.body += &format!("{}{text}\n", "    ".repeat(self.blocks.len() + 1));
    }
}

fn fill(template: &str, operands: &[usize], texts: &BTreeMap<usize, String>) -> String {
    let operands = operands.iter().map(|id| texts[id].as_str()).chain([""]);
    template.split("{}").zip(operands).flat_map(<[&str; 2]>::from).collect()
}
