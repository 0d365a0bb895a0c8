//! The grammar of objects and tuples.

use indexmap::IndexMap;

use super::FunctionList;
use super::expression::Value;
use super::lexer::{Position, Token};
use super::parser::Parser;
use crate::formula::{Conjunction, Formula};
use crate::linear::{Linear, Var};
use crate::{Error, Result, Tuple, UnionFunction, UnionMap, UnionSet};

/// The entries that have the same tuples: none for parameters, one for a set, two for a map.
pub(crate) struct Entry {
    pub position: Position,
    pub tuples: Vec<Tuple>,
    pub formula: Formula,
}

impl Parser {
    pub fn object(&mut self) -> Result<Vec<Entry>> {
        self.object_within(&[])
    }

    /// An object inside another, whose parameters it sees and whose `conditions` on them it keeps.
    fn object_within(&mut self, conditions: &[Formula]) -> Result<Vec<Entry>> {
        let (outer_names, mut conditions) = (self.scope.len(), conditions.to_vec());
        if self.sees("[") {
            self.parameters(&mut conditions)?;
        }
        self.expect("{")?;
        let mut entries: IndexMap<Vec<Tuple>, Entry> = IndexMap::new();
        while !self.eat("}") {
            let entry = self.entry(conditions.clone())?;
            match entries.get_mut(&entry.tuples) {
                Some(earlier) => earlier.formula.pieces.extend(entry.formula.pieces),
                None => drop(entries.insert(entry.tuples.clone(), entry)),
            }
            if !self.eat(";") && !self.sees("}") {
                return Err(self.unexpected("`;` or `}`"));
            }
        }
        self.scope.truncate(outer_names);
        Ok(entries.into_values().collect())
    }

    /// `[n] -> L[{ ... }, { ... }]`, or `[n] -> (L[...] : { domain })`.
    pub fn function_list(&mut self) -> Result<FunctionList> {
        let mut conditions = Vec::new();
        if self.sees("[") && *self.peek(self.closing(0) + 1) == Token::Symbol("->") {
            self.parameters(&mut conditions)?;
        }
        let has_domain = self.eat("(");
        let name = self.name().ok();
        self.expect("[")?;
        let member = |parser: &mut Self| parser.list_member(&conditions);
        let mut members = if self.sees("]") { Vec::new() } else { self.list(member)? };
        self.expect("]")?;
        if has_domain {
            self.expect(":")?;
            let entries = self.object_within(&conditions)?.into_iter();
            let domain: UnionSet = entries.map(Entry::into_set).collect::<Result<_>>()?;
            for member in &mut members {
                *member = member.to_map().intersect_domain(&domain)?.to_function()?;
            }
            self.expect(")")?;
        }
        Ok(FunctionList { name, members })
    }

    fn list_member(&mut self, conditions: &[Formula]) -> Result<UnionFunction> {
        let position = self.position();
        let graph: UnionMap =
            self.object_within(conditions)?.into_iter().map(Entry::into_graph).collect();
        if graph.iter().any(|map| map.output().rank() != 1) {
            return Err(position.error("each function of a list needs exactly one output"));
        }
        graph.to_function().map_err(|error| match error {
            Error::NotAFunction => position.error(error.to_string()),
            _ => error,
        })
    }

    /// `[n, m = 0:9] ->`.
    fn parameters(&mut self, conditions: &mut Vec<Formula>) -> Result<()> {
        self.expect("[")?;
        if !self.sees("]") {
            self.list(|parser| {
                let name = parser.name()?;
                parser.check_variables(parser.scope.len() + 1)?;
                let parameter = Linear::var(Var::Param(name.clone()));
                parser.scope.push((name, parameter.clone()));
                if parser.eat("=") { parser.values_of(parameter, conditions) } else { Ok(()) }
            })?;
        }
        self.expect("]")?;
        self.expect("->")
    }

    fn entry(&mut self, mut conditions: Vec<Formula>) -> Result<Entry> {
        let (position, parameters, mut tuples) = (self.position(), self.scope.len(), Vec::new());
        if !self.sees(":") {
            tuples.push(self.tuple(&mut conditions)?);
            if self.eat("->") {
                tuples.push(self.tuple(&mut conditions)?);
            }
        }
        if self.eat(":") && !self.sees("}") && !self.sees(";") {
            conditions.push(self.formula()?);
        }
        self.scope.truncate(parameters);
        self.variables = 0;
        let mut formula = Formula::conjoin(conditions)?;
        formula.pieces.iter_mut().for_each(Conjunction::note_a_point);
        Ok(Entry { position, tuples, formula })
    }

    /// Adds to `conditions` what the elements say of the dimensions.
    fn tuple(&mut self, conditions: &mut Vec<Formula>) -> Result<Tuple> {
        let name = self.name().ok();
        let is_pair = self.finds_before(self.closing(0), |symbol| symbol == "->");
        self.expect("[")?;
        let tuple = if self.sees("]") {
            Tuple::anonymous(0)
        } else if is_pair {
            self.nested(|parser| parser.pair(conditions))?
        } else {
            Tuple::anonymous(self.list(|parser| parser.element(conditions))?.len())
        };
        self.expect("]")?;
        Ok(name.into_iter().fold(tuple, Tuple::with_name))
    }

    fn pair(&mut self, conditions: &mut Vec<Formula>) -> Result<Tuple> {
        let first = self.tuple(conditions)?;
        self.expect("->")?;
        Ok(Tuple::pair(first, self.tuple(conditions)?))
    }

    /// `*` for any value, a new name, a value or a range, or a new name `=` a value or a range.
    fn element(&mut self, conditions: &mut Vec<Formula>) -> Result<()> {
        let dimension = self.new_variable()?;
        if self.eat("*") {
            return Ok(());
        }
        if let (Token::Name(name), Token::Symbol("," | "]" | "=")) = (self.peek(0), self.peek(1))
            && self.look_up(name)?.is_none()
        {
            let name = self.name()?;
            self.scope.push((name, dimension.clone()));
            if !self.eat("=") {
                return Ok(());
            }
        }
        self.values_of(dimension, conditions)
    }

    /// A value, or a range `low:high` that may lack either end.
    fn values_of(&mut self, variable: Linear, conditions: &mut Vec<Formula>) -> Result<()> {
        let variable = Value::from(variable);
        if self.is_conditional() {
            conditions.push(variable.compare("=", &self.cases(true)?)?);
            return Ok(());
        }
        if !self.sees(":") {
            let first = self.expression()?;
            conditions.push(variable.compare(if self.sees(":") { ">=" } else { "=" }, &first)?);
        }
        if self.eat(":") && !self.sees(",") && !self.sees("]") {
            conditions.push(variable.compare("<=", &self.expression()?)?);
        }
        Ok(())
    }
}
