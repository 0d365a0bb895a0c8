//! The `scf` dialect. Values that flow out of a region become variables that it assigns.

use tilery_ir::ops::{ForOperation, IfOperation, ScfDialectOperation as Scf, WhileOperation};
use tilery_ir::{Region, Value};

use super::Writer;
use super::text::bare;
use super::values::Variable;

impl Writer<'_> {
    pub fn scf(&mut self, op: Scf) {
        match op {
            Scf::For(op) => self.for_loop(op),
            Scf::If(op) => self.branch(op),
            Scf::While(op) => self.while_loop(op),
            Scf::Parallel(op) => self.parallel(op),
            Scf::Condition(_) | Scf::ScfYield(_) | Scf::Reduce(_) => {
                unreachable!("the verifier keeps these out of the middle of a region")
            }
        }
    }

    fn for_loop(&mut self, op: ForOperation) {
        let [lower, upper, step] = [op.lower(), op.upper(), op.step()].map(|v| self.text(v));
        let (counter, arguments) = op.body().arguments.split_at(1);
        let carried = self.initialise(arguments, op.inits());
        let counter = self.bind_variables(counter)[0];
        let start = format!("{} = {}", self.declaration(counter), bare(&lower));
        self.code.line(&format!("for ({start}; {counter} < {upper}; {counter} += {step}) {{"));
        self.region_into(op.body(), &carried);
        self.code.line("}");
        self.bind_aliases(op.results(), arguments);
    }

    fn branch(&mut self, op: IfOperation) {
        let (condition, results) = (self.text(op.condition()), self.bind_variables(op.results()));
        self.declare_unset(&results);
        self.code.line(&format!("if ({}) {{", bare(&condition)));
        self.region_into(op.then_region(), &results);
        if !results.is_empty() || op.else_region().operations.len() > 1 {
            self.code.line("} else {");
            self.region_into(op.else_region(), &results);
        }
        self.code.line("}");
    }

    fn while_loop(&mut self, op: WhileOperation) {
        let carried = self.initialise(&op.before().arguments, op.inits());
        let results = self.bind_variables(op.results());
        self.declare_unset(&results);
        self.code.line("for (;;) {");
        let tested = self.region(op.before());
        self.assign(&results, &tested[1..]);
        let goes_on = self.text(tested[0]);
        self.code.line(&format!("if (!{goes_on}) break;"));
        self.bind_aliases(&op.after().arguments, op.results());
        self.region_into(op.after(), &carried);
        self.code.line("}");
    }

    fn initialise(&mut self, arguments: &[Value], inits: &[Value]) -> Vec<Variable> {
        let (fields, variables) = (self.fields(inits), self.bind_variables(arguments));
        variables.iter().zip(fields).for_each(|(&variable, field)| self.declare(variable, &field));
        variables
    }

    fn region_into(&mut self, region: &Region, targets: &[Variable]) {
        let yielded = self.region(region);
        self.assign(targets, &yielded);
    }

    /// Assigns as if all at once: a loop may swap or rotate the values that it carries.
    fn assign(&mut self, targets: &[Variable], values: &[Value]) {
        let mut sources = self.fields(values);
        for (position, source) in sources.iter_mut().enumerate() {
            if Variable::all_in(source).iter().any(|read| targets[..position].contains(read)) {
                let ty = self.variable_types[targets[position].0].clone();
                *source = self.compute(&ty, source).to_string();
            }
        }
        for (target, source) in targets.iter().zip(sources) {
            if target.to_string() != source {
                self.code.line(&format!("{target} = {};", bare(&source)));
            }
        }
    }
}
