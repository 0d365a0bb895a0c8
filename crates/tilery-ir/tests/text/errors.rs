//! Refusals, locations and the rules of `vector.yield`. None of this needs the oracle.

use tilery_ir::{Location, MAX_NESTING, Module, ParseError, ParseErrorKind};

fn in_function(body: &str) -> Result<Module, ParseError> {
    let head =
        "func.func @f(%x: f32, %n: index, %v: vector<4xf32>, %on: vector<4xi1>, %m: memref<?xf32>)";
    Module::parse(&format!("{head} {{\n{body}\nreturn\n}}"), "in.mlir")
}

#[test]
fn a_mistake_is_reported_with_its_place() {
    let mistakes = [
        ("%0 = vector.frob %v", "2:6: unknown operation `vector.frob`"),
        ("\"other.op\"() : () -> ()", "2:1: unknown operation `other.op`"),
        ("%0 = arith.addf %x, %y : f32", "2:21: `%y` is not defined here"),
        ("%x = arith.negf %x : f32", "2:1: `%x` is defined twice"),
        (
            "%0 = arith.addf %x, %n : f32",
            "2:6: `arith.addf` needs each operand to be f32, not index",
        ),
        (
            "vector.print %v : vector<8xf32>",
            "2:19: type mismatch: the value is vector<4xf32>, not vector<8xf32>",
        ),
        ("%0 = ub.poison : vector<[4]xf32>", "2:25: a scalable vector is not supported"),
        ("%0 = arith.constant 256 : i8", "2:21: this does not fit i8"),
        ("%0 = arith.constant é", "2:21: expected an attribute, found `é`"),
        ("%0 = affine.load %m[%n *] : memref<?xf32>", "2:25:"),
        ("%0 = arith.addi %x, %x : f32 loc(unknown)", "2:6: `arith.addi` takes signless integers"),
        (
            "scf.for %i = %n to %n step %n {\n  affine.load %m[%i] : memref<?xf32> }",
            "3:3: `affine.load` takes as a dimension",
        ),
        ("vector.yield", "2:1: `vector.yield` must end a region"),
        (
            "%0 = vector.mask %on { } : vector<4xi1> -> f32",
            "2:6: `vector.yield` needs its operands to be (f32), not ()",
        ),
        (
            "%0 = vector.mask %on { vector.yield %n : index } : vector<4xi1> -> f32",
            "2:24: `vector.yield` needs its operands to be (f32), not (index)",
        ),
    ];
    for (body, expected) in mistakes {
        let message = in_function(body).unwrap_err().to_string();
        assert!(message.starts_with(&format!("in.mlir:{expected}")), "{message}");
    }
}

#[test]
fn a_yield_of_nothing_may_be_left_out_and_is_never_printed() {
    for masked in ["", "vector.transfer_write %v, %m[%n] : vector<4xf32>, memref<?xf32>"] {
        let [implied, written] = ["", "vector.yield"].map(|end| {
            in_function(&format!("vector.mask %on {{ {masked}\n{end} }} : vector<4xi1>"))
                .unwrap()
                .to_string()
        });
        assert!(implied == written && !written.contains("yield"), "{written}");
    }
}

#[test]
fn nesting_is_refused_past_the_limit() {
    let nest = |open: &str, close: &str, depth| open.repeat(depth) + &close.repeat(depth);
    let loops = |depth| {
        in_function(&format!("%c = arith.constant true\n{}", nest("scf.if %c {", "}", depth)))
    };
    assert_eq!(
        loops(MAX_NESTING - 1).unwrap().to_string().matches("scf.if").count(),
        MAX_NESTING - 1
    );
    let deep = 100_000;
    let doubling: String = (1..64).map(|n| format!("#a{n} = [#a{0}, #a{0}]\n", n - 1)).collect();
    let chain: String = (1..deep).map(|n| format!("#a{n} = [#a{}]\n", n - 1)).collect();
    let others = [
        format!("#a = {}", nest("[", "]", deep)),
        format!("#a = {}", nest("{a = ", "}", deep)),
        format!("#a = dense<{}", nest("[", "]", deep)),
        format!("#a = loc({}", nest("\"name\"(", ")", deep)),
        format!("!a = {}", nest("memref<", ">", deep)),
        format!("!a = {}", nest("memref<f32, ", ">", deep)),
        format!("#a0 = 1\n{doubling}"),
        format!("#a0 = 1\n{chain}"),
        "!a = vector<65536x65536xf32>".to_owned(),
        "%v = ub.poison : vector<4000000000xf32> vector.to_elements %v : vector<4000000000xf32>"
            .to_owned(),
    ];
    for result in others.iter().map(|text| Module::parse(text, "in.mlir")).chain([loops(deep)]) {
        assert_eq!(result.unwrap_err().kind, ParseErrorKind::TooLarge);
    }
}

#[test]
fn stated_locations_replace_places_in_the_text() {
    let text = "\u{feff}%0 = ub.poison : f32\r\n\t%1 = ub.poison : f32 loc(#call)\r\n\
                #call = loc(callsite(\"f\"(\"größe.py\":7:9) at unknown))";
    let mut module = Module::parse(text, "in.mlir").unwrap();
    let found: Vec<Location> = module.operations.iter().map(|it| it.location()).collect();
    assert_eq!(found, [module.location("in.mlir", 1, 6), module.location("größe.py", 7, 9)]);
}

#[test]
fn a_carriage_return_ends_a_comment() {
    let module = Module::parse("// first\r%0 = ub.poison : f32\r", "in.mlir").unwrap();
    assert_eq!(module.operations.len(), 1);
}

#[test]
fn no_prefix_of_a_module_panics() {
    let text = include_str!("every_operation.mlir");
    let last_function = |end: usize| text[..end].rfind("func.func").unwrap_or(0);
    let aliases = &text[..text.find("memref.global").unwrap()];
    for (end, _) in text.char_indices() {
        let _ = crate::oracle::parse(&format!("{aliases}{}", &text[last_function(end)..end]));
    }
}
