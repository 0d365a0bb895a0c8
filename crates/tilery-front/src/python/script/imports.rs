//! What `import` statements bind.

use ruff_python_ast::{self as ast, Stmt};

/// A module, or one of its members.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    /// Its dotted name, which starts with dots if it is relative.
    pub module: String,
    pub member: Option<String>,
}

impl Import {
    pub fn package(&self) -> &str {
        self.module.split('.').next().unwrap_or_default()
    }
}

/// The names that a statement imports. That of `from m import *` is `*`.
pub(super) fn of(statement: &Stmt) -> Vec<(String, Import)> {
    let whole = |alias: &ast::Alias| {
        let package = alias.name.split('.').next().unwrap_or_default();
        let (name, module) =
            alias.asname.as_deref().map_or((package, package), |x| (x, &alias.name));
        (name.to_owned(), Import { module: module.to_owned(), member: None })
    };
    match statement {
        Stmt::Import(import) => import.names.iter().map(whole).collect(),
        Stmt::ImportFrom(from) => {
            let module = ".".repeat(from.level as usize) + from.module.as_deref().unwrap_or("");
            let member = |alias: &ast::Alias| {
                let import =
                    Import { module: module.clone(), member: Some(alias.name.to_string()) };
                (alias.asname.as_ref().unwrap_or(&alias.name).to_string(), import)
            };
            from.names.iter().map(member).collect()
        }
        _ => Vec::new(),
    }
}
