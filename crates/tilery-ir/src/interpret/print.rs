//! Output, in the formats of the libraries that come with `mlir-runner`.

use super::Interpreter;
use crate::lanes::Result;
use crate::{Scalar, Type, Value};

/// An index is unsigned.
pub(super) fn number(ty: Scalar, bits: u64) -> String {
    match ty {
        Scalar::Index | Scalar::I1 | Scalar::Unsigned(_) => bits.to_string(),
        _ if ty.is_float() => general(ty.float_value(bits)),
        _ => ty.sign_extend(bits).to_string(),
    }
}

/// C's `%g`.
fn general(value: f64) -> String {
    if !value.is_finite() {
        let sign = if value.is_sign_negative() { "-" } else { "" };
        return format!("{sign}{}", if value.is_nan() { "nan" } else { "inf" });
    }
    let trimmed = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    let scientific = format!("{value:.5e}");
    let (digits, exponent) = scientific.split_once('e').expect("it has an exponent");
    match exponent.parse::<i32>().expect("it is a number") {
        exponent @ -4..6 => trimmed(&format!("{value:.*}", (5 - exponent) as usize)),
        exponent => format!("{}e{exponent:+03}", trimmed(digits)),
    }
}

/// The cells of a memref of `rank` axes, of which `sizes` are the last.
fn rows(cells: &[String], sizes: &[i64], rank: usize) -> String {
    let Some((&count, inner)) = sizes.split_first() else { return cells.concat() };
    let each = cells.chunks((cells.len() / count.max(1) as usize).max(1));
    let gap =
        if inner.is_empty() { ", " } else { ", \n" }.to_owned() + &" ".repeat(rank - inner.len());
    format!("[{}]", each.map(|row| rows(row, inner, rank)).collect::<Vec<_>>().join(&gap))
}

impl Interpreter<'_, '_> {
    /// Calls a function that the module only declares.
    pub(super) fn external(&mut self, name: &str, arguments: &[Value]) -> Result<()> {
        let types = self.module.types_of(arguments);
        let text = match (name, arguments, &types[..]) {
            ("printNewline", [], _) => "\n".to_owned(),
            ("printComma", [], _) => ", ".to_owned(),
            ("printOpen", [], _) => "( ".to_owned(),
            ("printClose", [], _) => " )".to_owned(),
            ("printU64", &[value], [Type::I64]) => {
                number(Scalar::Index, self.integer(value) as u64)
            }
            (
                "printI64" | "printF16" | "printBF16" | "printF32" | "printF64",
                &[value],
                &[Type::Scalar(ty)],
            ) => number(ty, self.values[value].lanes()[0]),
            (_, &[value], [Type::MemRef(id)]) if name.starts_with("printMemref") => {
                self.memref_text(value, self.module[*id].element)?
            }
            _ => return Err(format!("the function `{name}` is declared, but has no body")),
        };
        self.console.print(&text);
        Ok(())
    }

    fn memref_text(&self, memref: Value, element: Scalar) -> Result<String> {
        let view = self.view(memref);
        let cells: Vec<_> =
            self.memory.contents(&view)?.iter().map(|&it| number(element, it)).collect();
        let (address, rank) = (view.allocation << 36, view.sizes.len());
        let data = if rank == 0 { rows(&cells, &[1], 1) } else { rows(&cells, &view.sizes, rank) };
        Ok(format!(
            "Unranked Memref base@ = {address:#x} rank = {rank} offset = {} sizes = {:?} \
             strides = {:?} data = \n{data}\n",
            view.offset, view.sizes, view.strides
        ))
    }
}
