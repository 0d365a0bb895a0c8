//! Which names a piece of code may bind, change in place, or make share memory.
//!
//! This only decides which top-level statements are run, so it errs towards "may": a statement
//! that turns out to change nothing does no harm.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{self as ast, Expr, Stmt};

use super::imports::{self, Import};

pub(super) type Names = BTreeSet<String>;

/// Libraries whose functions only change their arguments in the ways that are listed below.
const TRUSTED: &str = "IPython PIL cmath collections copy dataclasses functools h5py imageio itertools json logging math \
    matplotlib mpl_toolkits numpy operator os pandas pathlib pickle pprint pylab random scipy \
    seaborn sys tilery time tqdm types";
const CHANGE_THEIR_OBJECT: &str = "append byteswap clear extend fill insert partition pop popitem \
    put remove resize reverse setdefault setfield setflags sort update";
const CHANGE_THEIR_ARGUMENT: &str = "at copyto delattr delitem fill_diagonal iadd imul isub \
    nan_to_num place put put_along_axis putmask read_direct readinto setattr setitem shuffle";
/// NumPy's functions that take an output after one operand, or after two.
const OUTPUT_SECOND: &str = "abs absolute cos exp log negative sin sqrt square tan tanh";
const OUTPUT_THIRD: &str = "add clip divide dot maximum minimum multiply power subtract";
/// Library functions and methods whose result may hold, or be a view of, what they are given.
const SHARE: &str = "SimpleNamespace array as_strided asanyarray asarray ascontiguousarray asfortranarray astype \
    atleast_1d atleast_2d atleast_3d broadcast_arrays broadcast_to diag diagonal dict enumerate \
    expand_dims filter flip fliplr flipud get getattr hsplit imag items iter list map meshgrid \
    moveaxis nditer next partial pop ravel real replace reshape reversed rot90 setdefault \
    sliding_window_view sorted split squeeze swapaxes transpose tuple values view vsplit zip";

pub(super) fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Effects {
    pub binds: Names,
    /// What it binds, together with what the functions inside it do.
    pub assigns: Names,
    pub loop_targets: Names,
    /// What it reads, together with what the functions that it mentions do.
    pub reads: Names,
    /// Names whose objects may be changed in place.
    pub changes: Names,
    /// Groups of names that may share memory.
    pub links: BTreeSet<Names>,
    /// Names that the value it returns may share memory with.
    pub returns: Names,
    /// Globals that it, or a function that it mentions, may assign through `global`.
    pub rebinds: Names,
    /// Each `name.attribute` that it mentions, and those of them that it assigns.
    pub members: BTreeSet<(String, String)>,
    pub stores: BTreeSet<(String, String)>,
    /// Whether it calls code that may do anything to its arguments.
    pub calls_unknown: bool,
}

/// What a top-level function, or all the methods of a class, may do.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Summary {
    /// Empty where arguments cannot be matched with parameters.
    pub parameters: Vec<String>,
    pub locals: Names,
    pub effects: Effects,
}

/// What the top level's names stand for.
#[derive(Default)]
pub(super) struct Context {
    pub imports: BTreeMap<String, Import>,
    pub functions: BTreeMap<String, Summary>,
    /// Names that are assigned, and those of them that come from unknown code.
    pub variables: Names,
    pub unknown: Names,
    pub classes: Names,
    /// Whether a `copy` in a function is taken to be a list's, which shares its items.
    pub copies_share: bool,
}

/// `names`, and all that the `links` join them to.
pub(super) fn linked<'a>(links: impl Iterator<Item = &'a Names> + Clone, names: &Names) -> Names {
    let mut all = names.clone();
    while let Some(more) =
        links.clone().find(|group| !group.is_disjoint(&all) && !group.is_subset(&all))
    {
        all.extend(more.iter().cloned());
    }
    all
}

impl Summary {
    /// Those of `names` that belong to the top level.
    pub fn global<'a>(&'a self, names: &'a Names) -> impl Iterator<Item = String> {
        names.difference(&self.locals).cloned()
    }

    /// The arguments of `call` that may go to one of `names`.
    fn passed<'c>(&self, call: &'c ast::ExprCall, names: &Names) -> Vec<&'c Expr> {
        let named = |name: Option<&str>| match name {
            Some(name) if self.parameters.iter().any(|known| known == name) => names.contains(name),
            _ => !names.is_disjoint(&self.locals),
        };
        let spread = call.arguments.args.iter().any(Expr::is_starred_expr);
        let parameter = |at: usize| self.parameters.get(at).filter(|_| !spread).map(String::as_str);
        let args = call.arguments.args.iter().enumerate().map(|(at, arg)| (parameter(at), arg));
        let keywords = call.arguments.keywords.iter().map(|k| (k.arg.as_deref(), &k.value));
        args.chain(keywords).filter(|(name, _)| named(*name)).map(|(_, value)| value).collect()
    }
}

impl Context {
    pub fn effects(&self, body: &[Stmt], locals: &Names) -> Effects {
        let mut scan = Scan { context: self, locals, found: Effects::default(), inner: 0 };
        scan.visit_body(body);
        let mut found = scan.found;
        found.changes = linked(found.links.iter(), &found.changes);
        found.returns = linked(found.links.iter(), &found.returns);
        found
    }
}

struct Scan<'a> {
    context: &'a Context,
    locals: &'a Names,
    found: Effects,
    /// How many comprehensions and nested functions are open. Their names are their own.
    inner: usize,
}

enum Callee<'a> {
    Defined(&'a Summary),
    /// A trusted function by its last name, and whether it is NumPy's.
    Trusted(&'a str, bool),
    Method(&'a Expr, &'a str),
    Unknown,
}

fn root(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Name(name) => Some(&name.id),
        Expr::Attribute(ast::ExprAttribute { value, .. }) => root(value),
        Expr::Subscript(ast::ExprSubscript { value, .. }) => root(value),
        _ => None,
    }
}

fn arguments(call: &ast::ExprCall) -> impl Iterator<Item = &Expr> {
    call.arguments.args.iter().chain(call.arguments.keywords.iter().map(|keyword| &keyword.value))
}

impl<'a> Scan<'a> {
    fn callee(&self, function: &'a Expr) -> Callee<'a> {
        let Context { imports, functions, variables, unknown, .. } = self.context;
        let root = root(function).unwrap_or_default();
        let is_variable = self.locals.contains(root) || variables.contains(root);
        let last = function.as_attribute_expr().map(|attribute| attribute.attr.as_str());
        if let Some(import) = imports.get(root).filter(|_| !is_variable) {
            let name = last.or(import.member.as_deref()).unwrap_or(root);
            let trusted = Callee::Trusted(name, import.package() == "numpy");
            return if lists(TRUSTED, import.package()) { trusted } else { Callee::Unknown };
        }
        match (function, functions.get(root)) {
            (Expr::Name(_), _) if is_variable => Callee::Unknown,
            (Expr::Name(_), Some(summary)) => Callee::Defined(summary),
            (Expr::Name(_), None) => Callee::Trusted(root, false),
            (Expr::Attribute(method), None) if !unknown.contains(root) => {
                Callee::Method(&method.value, &method.attr)
            }
            _ => Callee::Unknown,
        }
    }

    /// The names whose memory the value of `expr` may share.
    fn sources(&self, expr: &'a Expr) -> Names {
        let all = |parts: &mut dyn Iterator<Item = &'a Expr>| {
            parts.flat_map(|part| self.sources(part)).collect()
        };
        match expr {
            Expr::Name(name) => Names::from([name.id.to_string()]),
            Expr::Attribute(part) if lists("dtype ndim shape size", &part.attr) => Names::new(),
            Expr::Attribute(ast::ExprAttribute { value, .. })
            | Expr::Subscript(ast::ExprSubscript { value, .. })
            | Expr::Starred(ast::ExprStarred { value, .. })
            | Expr::Named(ast::ExprNamed { value, .. }) => self.sources(value),
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                all(&mut elts.iter())
            }
            Expr::Dict(dict) => all(&mut dict.iter_values()),
            Expr::BoolOp(logic) => all(&mut logic.values.iter()),
            Expr::If(choice) => all(&mut [&*choice.body, &*choice.orelse].into_iter()),
            Expr::ListComp(ast::ExprListComp { elt, .. })
            | Expr::Generator(ast::ExprGenerator { elt, .. })
            | Expr::DictComp(ast::ExprDictComp { value: elt, .. }) => self.sources(elt),
            Expr::BinOp(joined) => {
                let sides = [&*joined.left, &*joined.right];
                let is_display = sides.iter().any(|x| x.is_list_expr() || x.is_tuple_expr());
                if is_display { all(&mut sides.into_iter()) } else { Names::new() }
            }
            Expr::Call(call) => match self.callee(&call.func) {
                Callee::Defined(summary) => {
                    let returns = &summary.effects.returns;
                    let passed: Names = all(&mut summary.passed(call, returns).into_iter());
                    let class =
                        root(&call.func).filter(|name| self.context.classes.contains(*name));
                    passed
                        .into_iter()
                        .chain(summary.global(returns))
                        .chain(class.map(str::to_owned))
                        .collect()
                }
                Callee::Trusted(name, _) if lists(SHARE, name) => all(&mut arguments(call)),
                Callee::Method(whole, name) if lists(SHARE, name) => self.sources(whole),
                Callee::Trusted("copy", false) if self.copies_share() => all(&mut arguments(call)),
                Callee::Method(whole, "copy") if self.copies_share() => self.sources(whole),
                Callee::Unknown => all(&mut arguments(call)),
                _ => Names::new(),
            },
            _ => Names::new(),
        }
    }

    /// At the top level the values show whether a copy shares anything.
    fn copies_share(&self) -> bool {
        self.locals.is_empty() || self.context.copies_share
    }

    fn change(&mut self, changed: impl IntoIterator<Item = &'a Expr>) {
        let names: Names = changed.into_iter().flat_map(|expr| self.sources(expr)).collect();
        self.found.changes.extend(names);
    }

    fn link(&mut self, target: &'a Expr, value: &'a Expr) {
        let has_slice = |key: &Expr| ast::helpers::any_over_expr(key, Expr::is_slice_expr);
        match (target, value) {
            // This copies cells, and keeps no reference.
            (Expr::Subscript(target), _) if has_slice(&target.slice) => {}
            (Expr::Tuple(a), Expr::Tuple(b))
                if a.len() == b.len() && !a.iter().chain(b).any(Expr::is_starred_expr) =>
            {
                a.iter().zip(b).for_each(|(target, value)| self.link(target, value));
            }
            _ => {
                let group = &self.sources(target) | &self.sources(value);
                self.found.links.extend((group.len() > 1).then_some(group));
            }
        }
    }

    fn call(&mut self, call: &'a ast::ExprCall) {
        let args = &call.arguments.args;
        let is_output = |name: &str| name == "out" || name == "output";
        let outputs = call.arguments.keywords.iter();
        self.change(outputs.filter(|k| k.arg.as_deref().is_some_and(is_output)).map(|k| &k.value));
        match self.callee(&call.func) {
            Callee::Defined(summary) => {
                self.found.calls_unknown |= summary.effects.calls_unknown;
                self.change(summary.passed(call, &summary.effects.changes));
            }
            Callee::Method(whole, name) if lists(CHANGE_THEIR_OBJECT, name) => {
                self.change([whole]);
                arguments(call).for_each(|argument| self.link(whole, argument));
            }
            Callee::Trusted(name, _) | Callee::Method(_, name)
                if lists(CHANGE_THEIR_ARGUMENT, name) =>
            {
                self.change(arguments(call).take(1));
            }
            Callee::Trusted(name, _) if lists(OUTPUT_SECOND, name) => self.change(args.get(1)),
            Callee::Trusted(name, _) if lists(OUTPUT_THIRD, name) => {
                self.change(args.get(2..).into_iter().flatten())
            }
            Callee::Trusted(..) | Callee::Method(..) => {}
            Callee::Unknown => {
                self.found.calls_unknown = true;
                // It may be a method of any class.
                self.context.classes.iter().for_each(|class| self.read(class));
                let is_imported =
                    root(&call.func).is_some_and(|x| self.context.imports.contains_key(x));
                self.change(arguments(call).chain((!is_imported).then_some(&*call.func)));
            }
        }
    }

    /// A NumPy call whose result is dropped is there to change something, unless it saves.
    fn dropped(&mut self, call: &'a ast::ExprCall) {
        if let Callee::Trusted(name, true) = self.callee(&call.func)
            && !["save", "assert"].iter().any(|start| name.starts_with(start))
        {
            self.change(arguments(call));
        }
    }

    /// A function that is mentioned may be called, then or later.
    fn read(&mut self, name: &str) {
        self.found.reads.insert(name.to_owned());
        let Some(summary) = self.context.functions.get(name) else { return };
        let (theirs, found) = (&summary.effects, &mut self.found);
        found.reads.extend(summary.global(&theirs.reads));
        found.changes.extend(summary.global(&theirs.changes));
        found.rebinds.extend(theirs.rebinds.iter().cloned());
        found.members.extend(theirs.members.iter().cloned());
        found.stores.extend(theirs.stores.iter().cloned());
    }

    fn bind(&mut self, name: &str) {
        self.found.assigns.insert(name.to_owned());
        self.found.binds.extend((self.inner == 0).then(|| name.to_owned()));
    }

    fn inside(&mut self, visit: impl FnOnce(&mut Self)) {
        self.inner += 1;
        visit(self);
        self.inner -= 1;
    }
}

impl<'a> Visitor<'a> for Scan<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::FunctionDef(ast::StmtFunctionDef { name, .. })
            | Stmt::ClassDef(ast::StmtClassDef { name, .. }) => {
                self.bind(name);
                self.inside(|scan| walk_stmt(scan, stmt));
                // Whoever gets the closure can reach what it reads.
                let reached = self.found.reads.iter().cloned().chain([name.to_string()]);
                self.found.links.insert(reached.collect());
                return;
            }
            Stmt::Import(_) | Stmt::ImportFrom(_) => {
                imports::of(stmt).iter().for_each(|(name, _)| self.bind(name));
            }
            Stmt::Global(global) => {
                self.found.rebinds.extend(global.names.iter().map(|x| x.to_string()))
            }
            Stmt::Assign(assign) => {
                assign.targets.iter().for_each(|target| self.link(target, &assign.value));
                assign.targets.windows(2).for_each(|pair| self.link(&pair[0], &pair[1]));
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { value: None, .. }) => return,
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.link(target, value);
            }
            Stmt::AugAssign(update) => {
                self.change([&*update.target]);
                root(&update.target).into_iter().for_each(|name| self.read(name));
            }
            Stmt::For(header) => {
                self.link(&header.target, &header.iter);
                let targets = self.sources(&header.target);
                self.found.loop_targets.extend(targets);
            }
            Stmt::Return(ast::StmtReturn { value: Some(value), .. }) => {
                let sources = self.sources(value);
                self.found.returns.extend(sources);
            }
            Stmt::Expr(dropped) => {
                dropped.value.as_call_expr().into_iter().for_each(|x| self.dropped(x))
            }
            _ => {}
        }
        walk_stmt(self, stmt);
    }

    fn visit_comprehension(&mut self, clause: &'a ast::Comprehension) {
        self.link(&clause.target, &clause.iter);
        self.inside(|scan| scan.visit_expr(&clause.target));
        std::iter::once(&clause.iter).chain(&clause.ifs).for_each(|expr| self.visit_expr(expr));
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Name(name) if name.ctx.is_load() => self.read(&name.id),
            Expr::Name(name) => self.bind(&name.id),
            Expr::Subscript(part) if !part.ctx.is_load() => self.change([&*part.value]),
            Expr::Attribute(part) => {
                let whole = part.value.as_name_expr();
                let member = whole.map(|whole| (whole.id.to_string(), part.attr.to_string()));
                if !part.ctx.is_load() {
                    self.change([&*part.value]);
                    self.found.stores.extend(member.clone());
                }
                self.found.members.extend(member);
            }
            Expr::Named(named) => self.link(&named.target, &named.value),
            Expr::Call(call) => self.call(call),
            _ => {}
        }
        walk_expr(self, expr);
    }
}
