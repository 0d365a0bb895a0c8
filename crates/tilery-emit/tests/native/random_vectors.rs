//! Random uses of the vector dialect, as MLIR text that prints every result.

use std::fmt::{Display, Write};

use fastrand::Rng;

const TYPES: [&str; 11] =
    ["f32", "f64", "i32", "i64", "i8", "f32", "i32", "index", "i1", "i5", "f16"];

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn shaped(name: &str, shape: &[usize], element: &str) -> String {
    format!("{name}<{}{element}>", shape.iter().map(|size| format!("{size}x")).collect::<String>())
}

fn vector(shape: &[usize], element: &str) -> String {
    shaped("vector", shape, element)
}

fn vector_or_scalar(shape: &[usize], element: &str) -> String {
    if shape.is_empty() { element.to_owned() } else { vector(shape, element) }
}

fn picked(items: &[usize], positions: &[usize]) -> Vec<usize> {
    positions.iter().map(|&at| items[at]).collect()
}

fn projection(dims: usize, results: impl IntoIterator<Item = String>) -> String {
    format!("affine_map<({}) -> ({})>", list((0..dims).map(|k| format!("d{k}"))), list(results))
}

/// A module whose `main` runs one case for each seed, and prints the seed first.
pub fn module(seeds: std::ops::Range<u64>, only_stock: bool) -> String {
    let (mut text, mut main) = (String::new(), String::new());
    for seed in seeds {
        let mut rng = Rng::with_seed(seed);
        let element = TYPES[rng.usize(..if only_stock { 7 } else { TYPES.len() })];
        let (body, helpers) = Default::default();
        let mut case = Case { rng, seed, element, only_stock, body, helpers, names: 0 };
        case.write();
        let Case { body, helpers, .. } = case;
        writeln!(text, "{helpers}func.func private @case{seed}() {{\n{body}return\n}}").unwrap();
        writeln!(main, "vector.print str \"case {seed}\\n\"\ncall @case{seed}() : () -> ()")
            .unwrap();
    }
    format!("{text}func.func @main() {{\n{main}return\n}}\n")
}

struct Case {
    rng: Rng,
    seed: u64,
    element: &'static str,
    /// Whether to keep to what MLIR's own passes can lower.
    only_stock: bool,
    body: String,
    helpers: String,
    names: usize,
}

impl Case {
    fn is_float(&self) -> bool {
        self.element.starts_with('f')
    }

    fn define(&mut self, operation: String) -> String {
        self.names += 1;
        writeln!(self.body, "%v{} = {operation}", self.names).unwrap();
        format!("%v{}", self.names)
    }

    fn show(&mut self, operation: String, ty: &str) {
        let value = self.define(operation);
        writeln!(self.body, "vector.print {value} : {ty}").unwrap();
    }

    /// A constant that lowering cannot see, as it comes from a call.
    fn opaque(&mut self, literal: &str, ty: &str) -> String {
        let name = format!("@value{}_{}", self.seed, self.names);
        let body = format!("%c = arith.constant {literal} : {ty}\nreturn %c : {ty}");
        writeln!(self.helpers, "func.func private {name}() -> {ty} {{\n{body}\n}}").unwrap();
        self.define(format!("func.call {name}() : () -> {ty}"))
    }

    /// Small, so that sums are exact in any order.
    fn literal(&mut self, shape: &[usize], element: &str) -> String {
        match (shape.split_first(), element) {
            (Some((&rows, inner)), _) => {
                format!("[{}]", list((0..rows).map(|_| self.literal(inner, element))))
            }
            (_, "i1") => self.rng.u8(..2).to_string(),
            _ if element.starts_with('f') => format!("{}.5", self.rng.i8(-3..=3)),
            _ => self.rng.i8(-9..=9).to_string(),
        }
    }

    fn of(&mut self, shape: &[usize], element: &str) -> String {
        let literal = self.literal(shape, element);
        let literal = if shape.is_empty() { literal } else { format!("dense<{literal}>") };
        self.opaque(&literal, &vector_or_scalar(shape, element))
    }

    fn value(&mut self, shape: &[usize]) -> String {
        self.of(shape, self.element)
    }

    fn index(&mut self, range: std::ops::RangeInclusive<usize>) -> String {
        let value = self.rng.usize(range);
        self.opaque(&value.to_string(), "index")
    }

    fn ty(&self, shape: &[usize]) -> String {
        vector_or_scalar(shape, self.element)
    }

    fn shape(&mut self, ranks: std::ops::RangeInclusive<usize>) -> Vec<usize> {
        (0..self.rng.usize(ranks)).map(|_| self.rng.usize(1..=5)).collect()
    }

    fn permutation(&mut self, rank: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..rank).collect();
        self.rng.shuffle(&mut order);
        order
    }

    fn kind(&mut self) -> &'static str {
        let floats = ["add", "minnumf", "maxnumf", "minimumf", "maximumf"];
        let integers = ["add", "mul", "minui", "minsi", "maxui", "maxsi", "and", "or", "xor"];
        let kinds = if self.is_float() { &floats[..] } else { &integers };
        kinds[self.rng.usize(..kinds.len())]
    }

    /// Shows `operation`, at times inside a `vector.mask` of the given shape.
    fn show_masked(&mut self, operation: String, loops: &[usize], ty: &str) {
        if self.only_stock || self.rng.bool() {
            return self.show(operation, ty);
        }
        let (mask, mask_ty) = (self.of(loops, "i1"), vector(loops, "i1"));
        self.show(format!("vector.mask {mask} {{ {operation} }} : {mask_ty} -> {ty}"), ty);
    }

    fn write(&mut self) {
        let shape = self.shape(1..=3);
        let value = self.value(&shape);
        match self.seed % 25 {
            choice @ 0..10 => self.movement(choice, &value, &shape),
            choice @ 10..15 => self.reduction(choice, &value, &shape),
            15..18 => self.transfers(&value, &shape),
            choice @ 18..21 => self.indexed(choice),
            _ => self.arithmetic(&value, &shape),
        }
    }

    fn movement(&mut self, choice: u64, v: &str, shape: &[usize]) {
        let (ty, rank) = (self.ty(shape), shape.len());
        let mut to = shape.to_vec();
        match choice {
            0 => {
                to.iter_mut().filter(|size| **size == 1).for_each(|size| *size = 3);
                to.insert(0, 2);
                self.show(
                    format!("vector.broadcast {v} : {ty} to {}", self.ty(&to)),
                    &self.ty(&to),
                );
            }
            1 => {
                let order = self.permutation(rank);
                let to = self.ty(&picked(shape, &order));
                self.show(format!("vector.transpose {v}, [{}] : {ty} to {to}", list(order)), &to);
            }
            2 => {
                let offsets: Vec<_> = shape.iter().map(|&size| self.rng.usize(..size)).collect();
                to.iter_mut()
                    .zip(&offsets)
                    .for_each(|(size, at)| *size = self.rng.usize(1..=*size - at));
                let (part, other) = (self.ty(&to), self.value(&to));
                let place =
                    format!("offsets = [{}], strides = [{}]", list(offsets), list(vec![1; rank]));
                let sizes = format!("sizes = [{}]", list(to));
                self.show(
                    format!(
                        "vector.extract_strided_slice {v} {{{place}, {sizes}}} : {ty} to {part}"
                    ),
                    &part,
                );
                self.show(
                    format!(
                        "vector.insert_strided_slice {other}, {v} {{{place}}} : {part} into {ty}"
                    ),
                    &ty,
                );
            }
            3 | 4 => {
                let depth = self.rng.usize(1..=rank);
                let index = |k: usize| match k + 1 == rank || !self.only_stock {
                    true if self.rng.bool() => self.index(0..=shape[k] - 1),
                    _ => self.rng.usize(..shape[k]).to_string(),
                };
                let at = list((0..depth).map(index));
                let (part, other) = (self.ty(&shape[depth..]), self.value(&shape[depth..]));
                self.show(format!("vector.extract {v}[{at}] : {part} from {ty}"), &part);
                self.show(format!("vector.insert {other}, {v} [{at}] : {part} into {ty}"), &ty);
            }
            5 => {
                let (other, rows) = (self.value(shape), self.rng.usize(1..=9));
                let picks = list((0..rows).map(|_| self.rng.usize(..2 * shape[0])));
                to[0] = rows;
                self.show(
                    format!("vector.shuffle {v}, {other} [{picks}] : {ty}, {ty}"),
                    &self.ty(&to),
                );
            }
            6 => {
                to[rank - 1] *= 2;
                let (both, other, whole) = (self.ty(&to), self.value(shape), self.value(&to));
                self.show(format!("vector.interleave {v}, {other} : {ty} -> {both}"), &both);
                let halves = format!("%even, %odd = vector.deinterleave {whole} : {both} -> {ty}");
                writeln!(
                    self.body,
                    "{halves}\nvector.print %even : {ty}\nvector.print %odd : {ty}"
                )
                .unwrap();
            }
            7 => {
                to.reverse();
                let (lanes, turned) = (shape.iter().product(), self.ty(&to));
                self.show(format!("vector.shape_cast {v} : {ty} to {turned}"), &turned);
                writeln!(self.body, "%all:{lanes} = vector.to_elements {v} : {ty}").unwrap();
                let backwards = list((0..lanes).rev().map(|lane: usize| format!("%all#{lane}")));
                self.show(format!("vector.from_elements {backwards} : {ty}"), &ty);
            }
            8 => {
                let mask = vector(shape, "i1");
                let counts = list(shape.iter().map(|size| self.index(0..=size + 1)));
                self.show(format!("vector.create_mask {counts} : {mask}"), &mask);
                let counts = list(shape.iter().map(|&size| self.rng.usize(1..=size)));
                self.show(format!("vector.constant_mask [{counts}] : {mask}"), &mask);
                let steps = vector(&shape[..1], "index");
                self.show(format!("vector.step : {steps}"), &steps);
            }
            _ => {
                to[rank - 1] *= 4;
                let (floats, bytes) = (vector(shape, "f32"), vector(&to, "i8"));
                let (words, x, y) =
                    (vector(shape, "i32"), self.of(shape, "f32"), self.of(&to, "i8"));
                self.show(format!("vector.bitcast {x} : {floats} to {bytes}"), &bytes);
                self.show(format!("vector.bitcast {y} : {bytes} to {words}"), &words);
            }
        }
    }

    fn reduction(&mut self, choice: u64, v: &str, shape: &[usize]) {
        let (ty, kind, element) = (self.ty(shape), self.kind(), self.element);
        let (row, mut axes) = (self.ty(&shape[..1]), self.permutation(shape.len()));
        let mut reduced = axes.split_off(self.rng.usize(..shape.len()));
        axes.sort_unstable();
        reduced.sort_unstable();
        match choice {
            10 => {
                let (acc, rest) =
                    (self.value(&picked(shape, &axes)), self.ty(&picked(shape, &axes)));
                let operands = format!("<{kind}>, {v}, {acc} [{}]", list(reduced));
                self.show_masked(
                    format!("vector.multi_reduction {operands} : {ty} to {rest}"),
                    shape,
                    &rest,
                );
            }
            11 if shape.len() > 1 && !self.only_stock => {
                let mut rest = shape.to_vec();
                rest.remove(reduced[0]);
                let (initial, rest) = (self.value(&rest), self.ty(&rest));
                let how =
                    format!("inclusive = {}, reduction_dim = {}", self.rng.bool(), reduced[0]);
                let scan = format!(
                    "%all, %last = vector.scan <{kind}>, {v}, {initial} {{{how}}} : {ty}, {rest}"
                );
                writeln!(
                    self.body,
                    "{scan}\nvector.print %all : {ty}\nvector.print %last : {rest}"
                )
                .unwrap();
            }
            12 => {
                let to = [shape[0], self.rng.usize(1..=5)];
                let [x, y, acc] = [&to[..1], &to[1..], &to].map(|shape| self.value(shape));
                let operands = format!("{x}, {y}, {acc} {{kind = #vector.kind<{kind}>}}");
                let product =
                    format!("vector.outerproduct {operands} : {row}, {}", self.ty(&to[1..]));
                self.show_masked(product, &to, &self.ty(&to));
            }
            13 => self.contraction(),
            _ => {
                let source = self.value(&shape[..1]);
                let acc =
                    if self.rng.bool() { format!(", {}", self.value(&[])) } else { String::new() };
                let reduction =
                    format!("vector.reduction <{kind}>, {source}{acc} : {row} into {element}");
                self.show_masked(reduction, &shape[..1], element);
            }
        }
    }

    fn contraction(&mut self) {
        let forms: [[&[usize]; 3]; 4] = [
            [&[0, 2], &[2, 1], &[0, 1]],
            [&[0], &[0], &[]],
            [&[0, 1], &[1], &[0]],
            [&[0, 1, 2], &[0, 2], &[0, 1]],
        ];
        let axes =
            forms[self.rng.usize(..4)].map(|axes| picked(axes, &self.permutation(axes.len())));
        let loops = axes.concat().into_iter().max().unwrap() + 1;
        let sizes = self.shape(loops..=loops);
        let shapes = axes.each_ref().map(|axes| picked(&sizes, axes));
        let (operands, [a, b, c]) =
            (list(shapes.iter().map(|it| self.value(it))), shapes.map(|it| self.ty(&it)));
        let maps =
            list(axes.iter().map(|axes| projection(loops, axes.iter().map(|k| format!("d{k}")))));
        let roles = list(
            (0..loops).map(|k| if axes[2].contains(&k) { "\"parallel\"" } else { "\"reduction\"" }),
        );
        let how = format!("{{indexing_maps = [{maps}], iterator_types = [{roles}]}}");
        self.show_masked(
            format!("vector.contract {how} {operands} : {a}, {b} into {c}"),
            &sizes,
            &c,
        );
    }

    /// Gives the memref and its type, and the line that prints it.
    fn memory(&mut self, shape: &[usize]) -> (String, String, String) {
        let (ty, whole, contents) =
            (shaped("memref", shape, self.element), self.ty(shape), self.value(shape));
        let (memref, zero) = (self.define(format!("memref.alloca() : {ty}")), self.index(0..=0));
        let (origin, pad) = (list(vec![zero; shape.len()]), self.value(&[]));
        writeln!(self.body, "vector.transfer_write {contents}, {memref}[{origin}] : {whole}, {ty}")
            .unwrap();
        let read = format!("%end = vector.transfer_read {memref}[{origin}], {pad} : {ty}, {whole}");
        (memref, ty, format!("{read}\nvector.print %end : {whole}\n"))
    }

    fn transfers(&mut self, v: &str, shape: &[usize]) {
        let (ty, sizes) = (self.ty(shape), self.shape(3..=3));
        let ((memref, memref_ty, print), order) = (self.memory(&sizes), self.permutation(3));
        let (at, pad) = (list(sizes.iter().map(|size| self.index(0..=size - 1))), self.value(&[]));
        for is_read in [true, false] {
            let mut moving: Vec<_> =
                (0..shape.len()).filter(|_| !is_read || self.rng.u8(..4) > 0).collect();
            let result =
                |k| if moving.contains(&k) { format!("d{}", order[k]) } else { "0".into() };
            let map = projection(3, (0..shape.len()).map(result));
            let inside = list((0..shape.len()).map(|k| !moving.contains(&k)));
            let how = format!("{{permutation_map = {map}, in_bounds = [{inside}]}}");
            moving.sort_by_key(|&k| order[k]);
            let has_mask =
                !moving.is_empty() && self.rng.bool() && (!self.only_stock || shape.len() == 1);
            let mask = if has_mask {
                format!(", {}", self.of(&picked(shape, &moving), "i1"))
            } else {
                String::new()
            };
            if is_read {
                self.show(
                    format!(
                        "vector.transfer_read {memref}[{at}], {pad}{mask} {how} : {memref_ty}, {ty}"
                    ),
                    &ty,
                );
            } else {
                writeln!(
                    self.body,
                    "vector.transfer_write {v}, {memref}[{at}]{mask} {how} : {ty}, {memref_ty}"
                )
                .unwrap();
            }
        }
        self.body += &print;
    }

    fn indexed(&mut self, choice: u64) {
        let shape = [self.rng.usize(1..=9)];
        let ((memref, memref_ty, print), start) = (self.memory(&[12]), self.index(0..=3));
        let (mask, x, y, ty) =
            (self.of(&shape, "i1"), self.value(&shape), self.value(&shape), self.ty(&shape));
        let (mut place, mut types) = (format!("{memref}[{start}]"), memref_ty);
        let names =
            [["maskedload", "maskedstore"], ["expandload", "compressstore"], ["gather", "scatter"]];
        let [load, store] = names[choice as usize % 3];
        if load == "gather" {
            let (picks, picks_ty) = (list(self.permutation(shape[0])), vector(&shape, "i32"));
            write!(place, " [{}]", self.opaque(&format!("dense<[{picks}]>"), &picks_ty)).unwrap();
            write!(types, ", {picks_ty}").unwrap();
        }
        let types = format!("{types}, {}, {ty}", vector(&shape, "i1"));
        self.show(format!("vector.{load} {place}, {mask}, {x} : {types} into {ty}"), &ty);
        writeln!(self.body, "vector.{store} {place}, {mask}, {y} : {types}\n{print}").unwrap();
    }

    fn arithmetic(&mut self, x: &str, shape: &[usize]) {
        let (ty, y, element) = (self.ty(shape), self.value(shape), self.element);
        let mut cast = |name: &str, operand: &str, to: &str| {
            let to = vector(shape, to);
            self.show(format!("arith.{name} {operand} : {ty} to {to}"), &to);
        };
        let names: &[&str] = match element {
            "index" => {
                cast("index_castui", x, "i8");
                &["minui", "maxsi", "muli"]
            }
            "i1" => &["andi", "xori"],
            _ if element.starts_with('f') => {
                cast("fptosi", x, "i16");
                let positive = self.define(format!("math.absf {x} : {ty}"));
                let wholes = vector(shape, "i64");
                self.show(format!("arith.fptoui {positive} : {ty} to {wholes}"), &wholes);
                self.show(format!("math.round {x} : {ty}"), &ty);
                &["minnumf", "maxnumf", "divf", "subf"]
            }
            _ => {
                cast("index_castui", x, "index");
                cast("sitofp", x, "f16");
                cast("uitofp", x, "f32");
                &["ceildivsi", "ceildivui", "floordivsi", "remsi", "muli", "maxsi"]
            }
        };
        let y = match self.is_float() {
            true => y,
            false => {
                let one = self.define(format!("arith.constant dense<1> : {ty}"));
                self.define(format!("arith.ori {y}, {one} : {ty}"))
            }
        };
        names.iter().for_each(|name| self.show(format!("arith.{name} {x}, {y} : {ty}"), &ty));
    }
}
