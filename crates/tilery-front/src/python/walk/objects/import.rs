//! `import` statements inside a function.

use ruff_python_ast as ast;

use crate::Place;
use crate::python::source::imported_name;
use crate::python::{Result, Tracer, Value};

const MOVE_UP: &str = "move the import to the top of the file";

impl Tracer<'_> {
    pub(in crate::python) fn import_modules(&mut self, code: &ast::StmtImport) -> Result<()> {
        for alias in &code.names {
            self.at(alias);
            let (module, name) = (self.module(&alias.name)?, imported_name(alias));
            let bound = if alias.asname.is_some() { module } else { self.module(name)? };
            self.bind(name, bound)?;
        }
        Ok(())
    }

    pub(in crate::python) fn import_members(&mut self, code: &ast::StmtImportFrom) -> Result<()> {
        self.at(code);
        let relative = || self.refuse("a relative import in a function is not supported", MOVE_UP);
        let module = code.module.as_ref().filter(|_| code.level == 0).ok_or_else(relative)?;
        let module = self.module(module)?;
        for alias in &code.names {
            self.at(alias);
            let member = self.attribute(&module, &alias.name)?;
            self.bind(imported_name(alias), member)?;
        }
        Ok(())
    }

    fn module(&mut self, name: &str) -> Result<Value> {
        let module = self.read(Place::Module(name.to_owned()))?;
        module.ok_or_else(|| self.refuse(format!("cannot import `{name}` here"), MOVE_UP))
    }
}
