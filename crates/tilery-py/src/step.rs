//! Places, made ready for being read at every call.

use cranelift_entity::EntityRef;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};
use tilery::front::Place;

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
        }))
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
        }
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
