//! Stand-alone C for a function of an MLIR module.

use tilery_front::mlir::dtype_of;
use tilery_ir::{MemRefType, Module, Scalar, Visibility};

use super::comment;
use super::driver::{RUNTIME, c_type};

/// `code` is the C for `kernel`, whose parameters past those with `names` take results.
pub fn c(kernel: &Module, code: &str, function: &str, names: &[String]) -> String {
    let entry = kernel.functions().find(|it| it.visibility() == Visibility::Public);
    let (mut parameters, mut words, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for (at, &value) in entry.iter().flat_map(|it| &it.body().arguments).enumerate() {
        let role = names
            .get(at)
            .map_or_else(|| format!("result {}", at - names.len()), |it| format!("`%{it}`"));
        let element = |scalar: Scalar| c_type(dtype_of(scalar).expect("it is a core type"));
        if let Some(memref) = kernel.memref_of(value) {
            parameters.push(format!("{} *a{at}", element(memref.element)));
            words.push(memref_words(memref, &format!("a{at}"), &mut parameters));
            notes.push(format!("  a{at}: {memref}, {role}"));
        } else if let Some(scalar) = kernel.type_of(value).element() {
            parameters.push(format!("{} s{at}", element(scalar)));
            words.push(format!("word_of(&s{at}, sizeof s{at})"));
            notes.push(format!("  s{at}: {scalar}, {role}"));
        }
    }
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    let prototype = format!("const char *tilery_run({parameters})");
    let mut lines = super::c_heading(function, &prototype);
    lines.extend(notes);
    lines.push(
        "A memref is its first cell, then its dynamic sizes, then any strides (in cells) that its"
            .into(),
    );
    lines.push("layout leaves open.".into());
    words.push("0".into());
    format!(
        "{}\n{code}\n{RUNTIME}\nstatic void run_event(tilery_rt *rt, i64 id) {{}}\n\n\
         {prototype} {{\n  const u64 words[] = {{\n    {}\n  }};\n  return run_kernel(words);\n}}\n",
        comment(lines),
        words.join(",\n    ")
    )
}

/// Adds a parameter for each size and stride that the type leaves open.
fn memref_words(memref: &MemRefType, name: &str, parameters: &mut Vec<String>) -> String {
    let mut open = |parameter: String| {
        parameters.push(format!("long long {parameter}"));
        parameter
    };
    let size = |(axis, size): (usize, &Option<i64>)| {
        size.map_or_else(|| open(format!("{name}_n{axis}")), |it| format!("{it}LL"))
    };
    let sizes: Vec<_> = memref.sizes.iter().enumerate().map(size).collect();
    let stride = |axis: usize| {
        let cells = match memref.stride(axis) {
            Some(cells) => format!("{cells}LL"),
            None if memref.layout.is_none() && memref.map.is_none() => {
                sizes[axis + 1..].join(" * ")
            }
            None => open(format!("{name}_s{axis}")),
        };
        format!("{cells} * {}", memref.element.bytes())
    };
    let strides: Vec<_> = (0..memref.rank()).map(stride).collect();
    [vec![format!("(u64){name}")], sizes, strides].concat().join(", ")
}
