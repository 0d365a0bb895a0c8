//! Dead-code removal, in one backward sweep: a use always follows its definition.

use cranelift_entity::EntitySet;

use crate::{Effect, Module, Operation, Region, Value};

impl Module {
    /// Removes pure operations and loads whose results are unused, and the loops and branches
    /// that hold nothing else.
    pub fn remove_dead_code(&mut self) {
        let mut live = EntitySet::new();
        for region in self.operations.iter_mut().flat_map(Operation::regions_mut) {
            sweep(region, &mut live);
        }
    }
}

fn sweep(region: &mut Region, live: &mut EntitySet<Value>) {
    let mut kept = Vec::with_capacity(region.operations.len());
    while let Some(mut operation) = region.operations.pop() {
        let is_used = operation.results().iter().any(|&result| live.contains(result));
        if is_used || operation.kind().effect() == Effect::Terminator || acts(&operation) {
            operation.regions_mut().for_each(|inner| sweep(inner, live));
            live.extend(operation.operands());
            kept.push(operation);
        }
    }
    kept.reverse();
    region.operations = kept;
}

fn acts(operation: &Operation) -> bool {
    operation.kind().effect() == Effect::Acts
        || operation.regions().any(|region| region.operations.iter().any(acts))
}
