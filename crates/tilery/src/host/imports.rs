//! What `import` statements give, and the attributes of modules.

use tilery_front::python::script::{Binding, Excerpt};

use super::modules::{hides_builtin, is_builtin, is_library};
use super::top_level::{Step, Stop};
use super::{Call, TopLevel, Value};

impl TopLevel {
    /// A module that a function imports.
    pub(super) fn module(&self, name: &str) -> Result<Option<Value>, Stop> {
        if is_library(name) {
            return Ok(Some(Value::Library(name.into())));
        }
        Ok(self.modules.find(name)?.map(Value::Module))
    }

    pub(super) fn attribute(&self, whole: &Value, name: &str) -> Result<Option<Value>, Stop> {
        self.member(whole, name, 0)
    }

    fn member(&self, whole: &Value, name: &str, depth: usize) -> Result<Option<Value>, Stop> {
        let Value::Module(id) = *whole else { return Ok(whole.attribute(name)) };
        match self.bound(self.end(id), name, depth + 1)? {
            None => self.module(&format!("{}.{name}", self.modules.get(id).name)),
            found => Ok(found),
        }
    }

    pub(super) fn import(&self, (id, at): Step, module: &str) -> Result<Value, Stop> {
        let importer = self.modules.get(id);
        let found = self.module(&importer.resolve(module))?;
        let message = format!("cannot import `{module}` without Python");
        let advice = "a kernel can use numpy, math, tilery and the files beside its own";
        Ok(found.ok_or_else(|| importer.script.refuse_step(at, &message, advice))?)
    }

    pub(super) fn import_member(
        &self,
        step: Step,
        module: &str,
        name: &str,
        depth: usize,
    ) -> Result<Option<Value>, Stop> {
        let importer = self.modules.get(step.0);
        if is_library(module) {
            let excerpt = Excerpt::member(&importer.script, module, name);
            return Ok(Some(Call::evaluate(self, &excerpt, step, &[])?.0));
        } else if module == "." {
            let sibling = self.modules.find(&importer.resolve(&format!(".{name}")))?;
            if sibling.is_some() {
                return Ok(sibling.map(Value::Module));
            }
        }
        self.member(&self.import(step, module)?, name, depth)
    }

    /// `name`, if `from module import *` gives it.
    pub(super) fn import_all(
        &self,
        step: Step,
        module: &str,
        name: &str,
        depth: usize,
    ) -> Result<Option<Value>, Stop> {
        let script = &self.modules.get(step.0).script;
        let is_doubtful = match self.import(step, module)? {
            _ if name.starts_with('_') => return Ok(None),
            Value::Library(_) if is_builtin(name) && !hides_builtin(module, name) => {
                return Ok(None);
            }
            // There is no list of a library's names, to tell whether it hides an earlier one.
            Value::Library(_) => match script.binding(name, step.1)? {
                Some((_, Binding::Import(import)))
                    if is_library(&import.module) && import.member.is_none() =>
                {
                    return Ok(None);
                }
                Some((_, Binding::Star(earlier))) => !is_library(&earlier),
                earlier => earlier.is_some(),
            },
            Value::Module(id) => {
                let other = &self.modules.get(id).script;
                other
                    .binding("__all__", other.end())?
                    .is_some_and(|(_, x)| matches!(x, Binding::Computed))
                    && (is_builtin(name) || script.binding(name, step.1)?.is_some())
                    && other.binding(name, other.end())?.is_some()
            }
            _ => false,
        };
        if is_doubtful {
            let message = format!("cannot tell whether this import replaces `{name}`");
            return Err(script.refuse_step(step.1, &message, "import the names you need").into());
        }
        self.import_member(step, module, name, depth)
    }
}
