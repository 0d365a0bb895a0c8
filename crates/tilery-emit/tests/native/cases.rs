//! Every lanewise operation, beside what it should give for one lane.

use tilery_ir::Scalar::{self, F32, F64, I1, I8, I16, I32, I64, Index};
use tilery_ir::{Builder, FloatPredicate, IntPredicate, MathFunction, Value};

type Build = Box<dyn Fn(&mut Builder, [Value; 3]) -> Value>;
type Binary = fn(&mut Builder, Value, Value) -> Value;
type Integers = fn(i64, i64) -> i64;

pub struct Case {
    pub name: String,
    pub result: Scalar,
    pub build: Build,
    /// From the bits of three operands to those of the result.
    pub expect: Box<dyn Fn([u64; 3]) -> u64>,
}

fn case(
    name: impl Into<String>,
    result: Scalar,
    build: impl Fn(&mut Builder, [Value; 3]) -> Value + 'static,
    expect: impl Fn([u64; 3]) -> u64 + 'static,
) -> Case {
    Case { name: name.into(), result, build: Box::new(build), expect: Box::new(expect) }
}

pub fn float_of(element: Scalar, bits: u64) -> f64 {
    if element == F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

pub fn bits_of(element: Scalar, value: f64) -> u64 {
    if element == F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

/// Those whose operands are of type `element`.
pub fn all(element: Scalar) -> Vec<Case> {
    let groups: [fn(Scalar) -> Vec<Case>; 3] = if element.is_float() {
        [float_arithmetic, float_comparisons, float_casts]
    } else {
        [integer_arithmetic, integer_comparisons, integer_casts]
    };
    groups.into_iter().flat_map(|group| group(element)).collect()
}

fn float_arithmetic(e: Scalar) -> Vec<Case> {
    // For these, rounding to f64 and then to f32 is the same as rounding once.
    let binary = |name, build: Binary, expect: fn(f64, f64) -> f64| {
        let expect = move |[x, y, _]: [u64; 3]| bits_of(e, expect(float_of(e, x), float_of(e, y)));
        case(name, e, move |b, [x, y, _]| build(b, x, y), expect)
    };
    let native = move |single: fn([f32; 3]) -> f32, double: fn([f64; 3]) -> f64| {
        move |operands: [u64; 3]| match e {
            F32 => single(operands.map(|bits| f32::from_bits(bits as u32))).to_bits().into(),
            _ => double(operands.map(f64::from_bits)).to_bits(),
        }
    };
    let fma = native(|[x, y, z]| x.mul_add(y, z), |[x, y, z]| x.mul_add(y, z));
    let unfused = native(|[x, y, z]| x * y + z, |[x, y, z]| x * y + z);
    let pow = native(|[x, y, _]| x.powf(y), |[x, y, _]| x.powf(y));
    let multiply_then_add = |b: &mut Builder, [x, y, z]: [Value; 3]| {
        let product = b.mulf(y, x);
        b.addf(product, z)
    };
    vec![
        binary("addf", Builder::addf, |x, y| x + y),
        binary("subf", Builder::subf, |x, y| x - y),
        binary("mulf", Builder::mulf, |x, y| x * y),
        binary("divf", Builder::divf, |x, y| x / y),
        binary("minimumf", Builder::minimumf, |x, y| if x < y || x.is_nan() { x } else { y }),
        binary("maximumf", Builder::maximumf, |x, y| if x > y || x.is_nan() { x } else { y }),
        binary("negf", |b, x, _| b.negf(x), |x, _| -x),
        binary("absf", |b, x, _| b.absf(x), |x, _| x.abs()),
        binary("sqrt", |b, x, _| b.sqrt(x), |x, _| x.sqrt()),
        case("fma", e, |b, [x, y, z]| b.fma(x, y, z), fma),
        case("mulf, addf", e, multiply_then_add, unfused),
        case("powf", e, |b, [x, y, _]| b.math(MathFunction::Pow, &[x, y], false), pow),
        binary("remf", Builder::remf, |x, y| x % y),
        binary("copysign", |b, x, y| b.math(MathFunction::CopySign, &[x, y], false), f64::copysign),
        binary("floor", |b, x, _| b.math(MathFunction::Floor, &[x], false), |x, _| x.floor()),
        binary("ceil", |b, x, _| b.math(MathFunction::Ceil, &[x], false), |x, _| x.ceil()),
        binary("trunc", |b, x, _| b.math(MathFunction::Trunc, &[x], false), |x, _| x.trunc()),
        binary(
            "roundeven",
            |b, x, _| b.math(MathFunction::RoundEven, &[x], false),
            |x, _| x.round_ties_even(),
        ),
    ]
}

fn float_comparisons(e: Scalar) -> Vec<Case> {
    let holds = move |predicate: FloatPredicate, x, y| {
        let (x, y, keyword) = (float_of(e, x), float_of(e, y), predicate.keyword());
        match (x.partial_cmp(&y), &keyword[1..]) {
            _ if predicate == FloatPredicate::True => true,
            (None, _) => keyword.starts_with('u'),
            (Some(order), "eq") => order.is_eq(),
            (Some(order), "ne") => order.is_ne(),
            (Some(order), "lt") => order.is_lt(),
            (Some(order), "le") => order.is_le(),
            (Some(order), "gt") => order.is_gt(),
            (Some(order), "ge") => order.is_ge(),
            (Some(_), _) => predicate == FloatPredicate::Ord,
        }
    };
    let compare = |&p: &FloatPredicate| {
        case(
            p.keyword(),
            I1,
            move |b, [x, y, _]| b.cmpf(p, x, y),
            move |[x, y, _]| holds(p, x, y).into(),
        )
    };
    let select = |b: &mut Builder, [x, y, z]: [Value; 3]| {
        let less = b.cmpf(FloatPredicate::Olt, x, y);
        b.select(less, z, y)
    };
    let chosen = move |[x, y, z]: [u64; 3]| if holds(FloatPredicate::Olt, x, y) { z } else { y };
    FloatPredicate::ALL.iter().map(compare).chain([case("select", e, select, chosen)]).collect()
}

fn float_casts(e: Scalar) -> Vec<Case> {
    let to_integer = |to: Scalar| {
        let limit = 2f64.powi(if to == I64 { 63 } else { 31 });
        let expect = move |[x, ..]: [u64; 3]| {
            let x = float_of(e, x);
            to.truncate(if x.abs() < limit { x as i64 } else { -limit as i64 })
        };
        case(format!("fptosi to {to}"), to, move |b, [x, ..]| b.fptosi(x, to), expect)
    };
    let other = if e == F32 { F64 } else { F32 };
    let cast = if e == F32 { Builder::extf } else { Builder::truncf };
    let expect = move |[x, ..]: [u64; 3]| bits_of(other, float_of(e, x));
    let resize = case(format!("to {other}"), other, move |b, [x, ..]| cast(b, x, other), expect);
    [I1, I8, I16, I32, I64].into_iter().map(to_integer).chain([resize]).collect()
}

fn floor_divide(x: i64, y: i64) -> i64 {
    let (x, y) = (i128::from(x) * i128::from(y.signum()), i128::from(y).abs());
    x.checked_div_euclid(y).unwrap_or(0) as i64
}

fn integer_arithmetic(e: Scalar) -> Vec<Case> {
    let table: [(_, Binary, Integers); 12] = [
        ("addi", Builder::addi, i64::wrapping_add),
        ("subi", Builder::subi, i64::wrapping_sub),
        ("muli", Builder::muli, i64::wrapping_mul),
        ("divsi", Builder::divsi, |x, y| if y == 0 { 0 } else { x.wrapping_div(y) }),
        ("remsi", Builder::remsi, |x, y| if y == 0 { 0 } else { x.wrapping_rem(y) }),
        ("floordivsi", Builder::floordivsi, floor_divide),
        ("minsi", Builder::minsi, i64::min),
        ("maxsi", Builder::maxsi, i64::max),
        ("andi", Builder::andi, |x, y| x & y),
        ("ori", Builder::ori, |x, y| x | y),
        ("xori", Builder::xori, |x, y| x ^ y),
        ("absi", |b, x, _| b.absi(x), |x, _| x.wrapping_abs()),
    ];
    let with_constants: [(_, Binary, Integers); 2] = [
        ("not", |b, x, _| b.not(x), |x, _| !x),
        ("plus a constant", |b, x, _| b.add_const(x, -7), |x, _| x.wrapping_sub(7)),
    ];
    let binary = |(name, build, expect): (&str, Binary, Integers)| {
        let expect =
            move |[x, y, _]: [u64; 3]| e.truncate(expect(e.sign_extend(x), e.sign_extend(y)));
        case(name, e, move |b, [x, y, _]| build(b, x, y), expect)
    };
    table.into_iter().chain(with_constants).map(binary).chain(unsigned_arithmetic(e)).collect()
}

/// The operations that take their operands as unsigned, and the shifts.
fn unsigned_arithmetic(e: Scalar) -> Vec<Case> {
    type Unsigned = fn(u64, u64) -> u64;
    let table: [(_, Binary, Unsigned); 4] = [
        ("divui", Builder::divui, |x, y| x.checked_div(y).unwrap_or(0)),
        ("remui", Builder::remui, |x, y| x.checked_rem(y).unwrap_or(0)),
        ("minui", Builder::minui, u64::min),
        ("maxui", Builder::maxui, u64::max),
    ];
    let binary = |(name, build, expect): (&str, Binary, Unsigned)| {
        case(name, e, move |b, [x, y, _]| build(b, x, y), move |[x, y, _]| expect(x, y))
    };
    let last = e.bits() - 1;
    let shift = |name, build: Binary, expect: fn(Scalar, u64, u64) -> i64| {
        let build = move |b: &mut Builder, [x, y, _]: [Value; 3]| {
            let last = b.int(b.type_of(y), last.into());
            let places = b.andi(y, last);
            build(b, x, places)
        };
        case(name, e, build, move |[x, y, _]| e.truncate(expect(e, x, y & u64::from(last))))
    };
    let shifts = [
        shift("shli", Builder::shli, |_, x, places| (x << places) as i64),
        shift("shrui", Builder::shrui, |_, x, places| (x >> places) as i64),
        shift("shrsi", Builder::shrsi, |e, x, places| e.sign_extend(x) >> places),
    ];
    table.into_iter().map(binary).chain(shifts).collect()
}

fn integer_comparisons(e: Scalar) -> Vec<Case> {
    let holds = move |p: IntPredicate, x, y| p.evaluate(e.sign_extend(x), e.sign_extend(y));
    let compare = |&p: &IntPredicate| {
        case(
            p.keyword(),
            I1,
            move |b, [x, y, _]| b.cmpi(p, x, y),
            move |[x, y, _]| holds(p, x, y).into(),
        )
    };
    let select = |b: &mut Builder, [x, y, z]: [Value; 3]| {
        let less = b.cmpi(IntPredicate::Slt, x, y);
        b.select(less, z, y)
    };
    let chosen = move |[x, y, z]: [u64; 3]| if holds(IntPredicate::Slt, x, y) { z } else { y };
    IntPredicate::ALL.iter().map(compare).chain([case("select", e, select, chosen)]).collect()
}

fn integer_casts(e: Scalar) -> Vec<Case> {
    type Cast = fn(&mut Builder, Value, Scalar) -> Value;
    let cast = |name: &str, build: Cast, to: Scalar, is_signed: bool| {
        let expect = move |[x, ..]: [u64; 3]| {
            let x = if is_signed { i128::from(e.sign_extend(x)) } else { x.into() };
            match to {
                F32 => (x as f32).to_bits().into(),
                F64 => (x as f64).to_bits(),
                _ => to.truncate(x as i64),
            }
        };
        case(format!("{name} to {to}"), to, move |b, [x, ..]| build(b, x, to), expect)
    };
    let casts_to = |to: Scalar| match to {
        _ if to == e || (e == Index && to.is_float()) => vec![],
        _ if to == Index || e == Index => vec![cast("index_cast", Builder::index_cast, to, true)],
        F32 | F64 => {
            vec![
                cast("sitofp", Builder::sitofp, to, true),
                cast("uitofp", Builder::uitofp, to, false),
            ]
        }
        _ if to.bits() < e.bits() => vec![cast("trunci", Builder::trunci, to, true)],
        _ => {
            vec![cast("extsi", Builder::extsi, to, true), cast("extui", Builder::extui, to, false)]
        }
    };
    [I1, I8, I16, I32, I64, Index, F32, F64].into_iter().flat_map(casts_to).collect()
}
