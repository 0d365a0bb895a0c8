//! Splits a test file into cases that stand alone.

use std::collections::BTreeSet;

/// An alias, a function or another operation at the top level.
struct Item {
    text: String,
    /// Such as `#map` or `@main`.
    name: Option<String>,
}

/// Every `#name`, `!name` and `@name`.
fn names(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(['#', '!', '@']).map(|(start, _)| {
        let length = text[start + 1..].find(|c: char| !c.is_alphanumeric() && !"_.$".contains(c));
        &text[start..length.map_or(text.len(), |length| start + 1 + length)]
    })
}

fn items(section: &str) -> Vec<Item> {
    let (mut items, mut depth) = (Vec::<Item>::new(), 0);
    let is_kept =
        |line: &&str| !line.trim_start().starts_with("//") || line.contains("expected-error");
    for line in section.lines().filter(is_kept) {
        let code = line.split("//").next().unwrap_or_default().trim();
        let starts = ["#", "!", "\"", "func.func", "module", "memref.global"];
        if items.is_empty() || depth == 0 && starts.iter().any(|start| code.starts_with(start)) {
            let name = names(code).next().filter(|_| !code.starts_with('"')).map(str::to_owned);
            items.push(Item { text: String::new(), name });
        }
        items.last_mut().unwrap().text += &format!("{line}\n");
        depth += code.matches(['{', '[', '(']).count() as i64;
        depth -= code.matches(['}', ']', ')']).count() as i64;
    }
    items.retain(|item| {
        item.text.lines().any(|line| !line.trim().is_empty() && !line.contains("//"))
            || item.name.is_some()
    });
    items
}

/// A case for each top-level operation, with the aliases and symbols that it needs.
pub fn split(file: &str) -> Vec<String> {
    let mut cases = Vec::new();
    for section in file.split("// -----") {
        let items = items(section);
        let is_alias = |at: &usize| items[*at].text.trim_start().starts_with(['#', '!']);
        for root in (0..items.len()).filter(|at| !is_alias(at)) {
            let (mut needed, mut waiting) = (BTreeSet::new(), vec![root]);
            while let Some(next) = waiting.pop() {
                if needed.insert(next) {
                    let named = |name| items.iter().position(|it| it.name.as_deref() == Some(name));
                    waiting.extend(names(&items[next].text).filter_map(named));
                }
            }
            cases.push(needed.into_iter().map(|at| items[at].text.as_str()).collect());
        }
    }
    cases
}
