//! Turns the environment's objects into values, and its arrays and numbers into operands.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use cranelift_entity::{EntityRef, PrimaryMap};
use tilery_program::{ArrayId, DType, Expr, Input, Scalar};

use super::lower::MAX_PARAM;
use super::value::{Identity, Number, Sequence, SequenceKind, View};
use super::{Result, Tracer, Value};
use crate::signature::{ArrayGuard, Constant};
use crate::{ArrayRef, Environment, Object, ObjectId, Operands, Place};

pub(super) struct Outside<'e> {
    pub environment: &'e mut dyn Environment,
    varying: &'e BTreeSet<String>,
    /// Each place is read once, so that it is one operand however often it is used.
    seen: HashMap<Place, Value>,
    objects: PrimaryMap<ObjectId, Provenance>,
    pub operands: Operands,
    pub guards: Vec<ArrayGuard>,
    /// Each argument array, with its operand and its object.
    pub arguments: Vec<(ArrayId, usize, ObjectId)>,
    /// The number operand behind each input.
    pub inputs: Vec<usize>,
    pub constants: Vec<Constant>,
}

#[derive(Clone)]
struct Provenance {
    name: String,
    /// Whether it is, or is inside, an argument of the call.
    passed: bool,
}

impl<'e> Outside<'e> {
    pub fn new(environment: &'e mut dyn Environment, varying: &'e BTreeSet<String>) -> Self {
        Self {
            environment,
            varying,
            seen: HashMap::new(),
            objects: PrimaryMap::new(),
            operands: Operands::default(),
            guards: Vec::new(),
            arguments: Vec::new(),
            inputs: Vec::new(),
            constants: Vec::new(),
        }
    }

    /// The operand behind an argument array.
    pub fn operand(&self, array: ArrayId) -> Option<usize> {
        self.arguments.iter().find(|argument| argument.0 == array).map(|argument| argument.1)
    }

    fn provenance(&self, place: &Place) -> Provenance {
        let inside = |whole: &ObjectId, suffix: String| {
            let whole = &self.objects[*whole];
            Provenance { name: whole.name.clone() + &suffix, passed: whole.passed }
        };
        match place {
            Place::Function => Provenance { name: String::new(), passed: false },
            Place::Argument(at) => Provenance { name: format!("arg{at}"), passed: true },
            Place::Global(_, name) | Place::Default(_, name) => {
                Provenance { name: name.clone(), passed: false }
            }
            Place::Attribute(whole, name) => inside(whole, format!(".{name}")),
            Place::Item(whole, at) => inside(whole, format!("[{at}]")),
        }
    }
}

impl Tracer<'_> {
    pub(super) fn read(&mut self, place: Place) -> Result<Option<Value>> {
        self.read_as(place, None)
    }

    /// `name` is for messages, where the place does not give one.
    pub(super) fn read_as(&mut self, place: Place, name: Option<&str>) -> Result<Option<Value>> {
        if let Some(value) = self.outside.seen.get(&place) {
            return Ok(Some(value.clone()));
        }
        let Some(object) = self.outside.environment.read(&place) else { return Ok(None) };
        let Provenance { name: implied, passed } = self.outside.provenance(&place);
        let name = name.map_or(implied, str::to_owned);
        let id = self.outside.objects.push(Provenance { name, passed });
        let value = self.nested(|tracer| tracer.import(id, object))?;
        self.outside.seen.insert(place, value.clone());
        Ok(Some(value))
    }

    fn import(&mut self, id: ObjectId, object: Object) -> Result<Value> {
        Ok(match object {
            Object::None => Value::None,
            Object::Ellipsis => Value::Ellipsis,
            Object::Str(text) => Value::Str(text.into()),
            Object::Number { value, weak } => self.import_number(id, value, weak).into(),
            Object::Array(array) => self.import_array(id, array).into(),
            Object::DType(dtype) => Value::DType(dtype),
            Object::Tuple(length) => self.import_sequence(id, SequenceKind::Tuple, length)?,
            Object::List(length) => self.import_sequence(id, SequenceKind::List, length)?,
            Object::Slice => Value::Slice(Rc::new(self.import_bounds(id)?)),
            Object::Range => {
                let [start, stop, step] = self.import_bounds(id)?;
                self.range(&start, &stop, &step)?
            }
            Object::Function(source) => Value::Function(id, Rc::new(source)),
            Object::Library(name) => Value::Library(name.into()),
            Object::Other(description) => Value::Other(id, description.into()),
        })
    }

    fn import_item(&mut self, id: ObjectId, at: usize) -> Result<Value> {
        let advice = "do not change it from another thread during the call";
        let item = self.read(Place::Item(id, at))?;
        item.ok_or_else(|| self.refuse("a list changed while it was being read", advice))
    }

    fn import_bounds(&mut self, id: ObjectId) -> Result<[Value; 3]> {
        Ok([self.import_item(id, 0)?, self.import_item(id, 1)?, self.import_item(id, 2)?])
    }

    fn import_sequence(
        &mut self,
        id: ObjectId,
        kind: SequenceKind,
        length: usize,
    ) -> Result<Value> {
        self.check_length(length)?;
        self.check_length(id.index() / 16)?;
        let items = (0..length).map(|at| self.import_item(id, at)).collect::<Result<_>>()?;
        Ok(Value::Sequence(Sequence { kind, items, origin: Some(id) }))
    }

    /// Integers that are not passed are mostly radii and offsets, so they are compiled in
    /// until they are seen to vary.
    fn import_number(&mut self, id: ObjectId, value: Scalar, weak: bool) -> Number {
        let operand = self.outside.operands.numbers.len();
        self.outside.operands.numbers.push(value);
        let Provenance { name, passed } = self.outside.objects[id].clone();
        let dtype = value.dtype();
        let varies = passed || self.outside.varying.contains(&name);
        if dtype == DType::I64 && (!varies || value.to_i64().unsigned_abs() > MAX_PARAM as u64) {
            self.outside.constants.push(Constant { operand, value, name });
            return Number { expr: self.constant(value), weak };
        }
        self.outside.inputs.push(operand);
        let input = self.draft.program.inputs.push(Input { name, dtype });
        let expr = self.leaf(Expr::Input(input), value);
        Number { expr: if dtype == DType::I64 { self.bounded_param(expr) } else { expr }, weak }
    }

    fn import_array(&mut self, id: ObjectId, memory: ArrayRef) -> View {
        let arrays = &mut self.outside.operands.arrays;
        let twin = self.outside.arguments.iter().find(|(_, operand, _)| arrays[*operand] == memory);
        let (twin, operand) = (twin.copied(), arrays.len());
        arrays.push(memory.clone());
        // Empty arrays have no cells to share, whatever their addresses say.
        if let Some((array, earlier, _)) = twin.filter(|_| !memory.shape.contains(&0)) {
            self.outside.guards.push(ArrayGuard::Same(earlier));
            return View { identity: Identity::Twin(id), ..self.whole(array) };
        }
        let array = self.argument(self.outside.objects[id].name.clone(), &memory);
        let ArrayRef { dtype, writable, .. } = memory;
        self.outside.guards.push(ArrayGuard::Like { dtype, layout: memory.layout(), writable });
        self.outside.arguments.push((array, operand, id));
        self.whole(array)
    }
}
