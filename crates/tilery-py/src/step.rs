//! Places, made ready for being read at every call.

use cranelift_entity::EntityRef;
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple, PyType};
use tilery::binding::front::{Action, MAX_TABLE_CELLS, Place, Trait};

type Object<'py> = Bound<'py, PyAny>;

/// How to reach an object. Earlier objects are given by their position.
pub enum Step {
    Function,
    Argument(usize),
    /// A variable of an enclosing function, by its place in the closure.
    Cell(usize, usize),
    Global(usize, Py<PyString>),
    /// A positional parameter's default, counted from the last, which is one.
    Default(usize, usize),
    KeywordDefault(usize, Py<PyString>),
    Attribute(usize, Py<PyString>),
    Item(usize, usize),
    Entries(usize),
    Cells(usize),
    Namespace(usize),
    Class(usize),
    Missing(usize, Py<PyString>),
    Distinct(usize, usize),
    /// What a class or the interpreter settles once and for all.
    Fixed(Py<PyAny>),
    /// A function that looks something up afresh.
    Fetched(Py<PyAny>),
}

impl Step {
    /// `None` for an attribute that is computed, and so might change during the call.
    pub fn new<'py>(
        py: Python<'py>,
        place: &Place,
        objects: &[Object<'py>],
    ) -> PyResult<Option<Self>> {
        let key = |name: &str| PyString::intern(py, name).unbind();
        let ask = |question: &str, whole: usize, name: &str| {
            py.import("tilery._introspect")?.call_method1(question, (&objects[whole], name))
        };
        Ok(Some(match place {
            Place::Function => Self::Function,
            Place::Argument(at) => Self::Argument(*at),
            Place::Global(id, name) => match ask("closure_index", id.index(), name)?.extract()? {
                Some(at) => Self::Cell(id.index(), at),
                None => Self::Global(id.index(), key(name)),
            },
            Place::Default(id, name) => match ask("default_index", id.index(), name)?.extract()? {
                Some(back) => Self::Default(id.index(), back),
                None => Self::KeywordDefault(id.index(), key(name)),
            },
            Place::Attribute(id, name) if ask("is_field", id.index(), name)?.is_truthy()? => {
                Self::Attribute(id.index(), key(name))
            }
            Place::Attribute(..) => return Ok(None),
            Place::Item(id, at) => Self::Item(id.index(), *at),
            Place::Entries(id) => Self::Entries(id.index()),
            Place::Cells(id) => Self::Cells(id.index()),
            Place::Namespace(id, name) if ask("closure_index", id.index(), name)?.is_none() => {
                Self::Namespace(id.index())
            }
            Place::Namespace(..) => return Ok(None),
            Place::Class(id) => Self::Class(id.index()),
            Place::Missing(id, name) => Self::Missing(id.index(), key(name)),
            Place::Distinct(a, b) => Self::Distinct(a.index(), b.index()),
            Place::Module(name) => {
                let finder = py.import("tilery._introspect")?.call_method1("module", (name,))?;
                Self::Fetched(finder.unbind())
            }
            Place::Trait(id, which) => return Self::of_trait(&objects[id.index()], which, objects),
        }))
    }

    fn of_trait<'py>(
        class: &Object<'py>,
        which: &Trait,
        objects: &[Object<'py>],
    ) -> PyResult<Option<Self>> {
        if !class.is_instance_of::<PyType>() {
            return Ok(None);
        }
        let classes = class.py().import("tilery._classes")?;
        let ask = |question: &str| classes.call_method1(question, (class,));
        let ask_of = |question: &str, name: &str| classes.call_method1(question, (class, name));
        let some = |found: Object<'py>| (!found.is_none()).then(|| found.unbind());
        let flag = |holds: Object<'py>| PyResult::Ok(holds.is_truthy()?.then(|| class.py().None()));
        Ok(match which {
            Trait::Form => some(ask("form")?).map(Self::Fixed),
            Trait::Fields => some(ask("fields")?).map(Self::Fixed),
            Trait::Factory(name) => some(ask_of("factory", name)?).map(Self::Fixed),
            Trait::Ancestors => some(ask("ancestors")?).map(Self::Fixed),
            Trait::Method(name) => some(ask_of("method", name)?).map(Self::Fetched),
            Trait::Inherited(after, name) => {
                let operands = (class, name, &objects[after.index()]);
                some(classes.call_method1("inherited", operands)?).map(Self::Fetched)
            }
            Trait::Getter(name) => some(ask_of("getter", name)?).map(Self::Fetched),
            Trait::Setter(name) => some(ask_of("setter", name)?).map(Self::Fetched),
            Trait::Stores(name) => flag(ask_of("stores", name)?)?.map(Self::Fixed),
            Trait::ComparesIdentity => flag(ask("compares_identity")?)?.map(Self::Fixed),
        })
    }

    pub fn take<'py>(
        &self,
        function: &Object<'py>,
        arguments: &[Object<'py>],
        objects: &[Object<'py>],
    ) -> Option<Object<'py>> {
        let py = function.py();
        let field = |whole: &usize, name: &Bound<'py, PyString>| objects[*whole].getattr(name).ok();
        let entry = |table: Object<'py>, name| table.cast::<PyDict>().ok()?.get_item(name).ok()?;
        match self {
            Self::Function => Some(function.clone()),
            Self::Argument(at) => arguments.get(*at).cloned(),
            Self::Cell(of, at) => {
                let cell = item(&field(of, intern!(py, "__closure__"))?, *at)?;
                cell.getattr(intern!(py, "cell_contents")).ok()
            }
            Self::Global(of, name) => entry(field(of, intern!(py, "__globals__"))?, name)
                .or_else(|| entry(field(of, intern!(py, "__builtins__"))?, name)),
            Self::Default(of, back) => {
                let defaults = field(of, intern!(py, "__defaults__"))?;
                item(&defaults, defaults.cast::<PyTuple>().ok()?.len().checked_sub(*back)?)
            }
            Self::KeywordDefault(of, name) => {
                entry(field(of, intern!(py, "__kwdefaults__"))?, name)
            }
            Self::Attribute(of, name) => field(of, name.bind(py)),
            Self::Item(of, at) => item(&objects[*of], *at),
            Self::Entries(of) if !objects[*of].is_exact_instance_of::<PyDict>() => {
                py.get_type::<PyTuple>().call1((&objects[*of],)).ok()
            }
            Self::Entries(of) => {
                let entries = objects[*of].cast::<PyDict>().ok()?.iter();
                let flat: Vec<_> = entries.flat_map(<[Object; 2]>::from).collect();
                PyTuple::new(py, flat).ok().map(Bound::into_any)
            }
            Self::Cells(of) => cells(&objects[*of]),
            Self::Namespace(of) => {
                let globals = field(of, intern!(py, "__globals__"))?;
                let modules =
                    py.import(intern!(py, "sys")).ok()?.getattr(intern!(py, "modules")).ok()?;
                let module =
                    modules.get_item(globals.get_item(intern!(py, "__name__")).ok()?).ok()?;
                module.getattr(intern!(py, "__dict__")).ok()?.is(&globals).then_some(module)
            }
            Self::Class(of) => Some(objects[*of].get_type().into_any()),
            Self::Missing(of, name) => {
                (!objects[*of].hasattr(name).ok()?).then(|| py.None().into_bound(py))
            }
            Self::Distinct(a, b) => {
                (!objects[*a].is(&objects[*b])).then(|| py.None().into_bound(py))
            }
            Self::Fixed(object) => Some(object.bind(py).clone()),
            Self::Fetched(finder) => finder.bind(py).call0().ok(),
        }
    }
}

/// A later call may have a huge array in a table's place, which must not be copied.
fn cells<'py>(array: &Object<'py>) -> Option<Object<'py>> {
    let py = array.py();
    (array.cast::<PyUntypedArray>().ok()?.len() <= MAX_TABLE_CELLS).then_some(())?;
    array.call_method0(intern!(py, "ravel")).ok()?.call_method0(intern!(py, "tolist")).ok()
}

/// Builds a part of a function's result, or hands a change to one of the caller's objects.
pub fn apply<'py>(
    py: Python<'py>,
    action: Action,
    mut operands: Vec<Object<'py>>,
) -> PyResult<Object<'py>> {
    let call = |name: &str, operands: &[Object<'py>]| {
        py.import("tilery._classes")?.call_method1(name, PyTuple::new(py, operands)?)
    };
    match (action, &operands[..]) {
        (Action::Dict, entries) => {
            let dict = PyDict::new(py);
            entries.chunks(2).try_for_each(|entry| dict.set_item(&entry[0], &entry[1]))?;
            Ok(dict.into_any())
        }
        (Action::SetAttribute, [object, name, value]) => {
            object.setattr(name.cast::<PyString>()?, value).map(|()| value.clone())
        }
        (Action::Instance, _) => call("rebuild", &operands),
        (Action::Extend, _) => call("extend", &operands),
        (Action::Zip, _) => call("extend_with_tuples", &operands),
        (Action::Refill, _) => call("refill", &operands),
        _ => Ok(operands.pop().expect("an action has operands")),
    }
}

fn item<'py>(whole: &Object<'py>, at: usize) -> Option<Object<'py>> {
    if let Ok(tuple) = whole.cast::<PyTuple>() {
        tuple.get_item(at).ok()
    } else if let Ok(list) = whole.cast::<PyList>() {
        list.get_item(at).ok()
    } else {
        whole.getattr(*["start", "stop", "step"].get(at)?).ok()
    }
}
