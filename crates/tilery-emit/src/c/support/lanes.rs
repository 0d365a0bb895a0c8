//! Moving values between lanes.

use tilery_ir::Scalar;

use super::builtins::lane_letters;
use super::{Support, Variant, first_available, returning};
use crate::Isa;
use crate::c::shape::Shape;
use crate::c::text::list;

impl Support {
    pub fn broadcast(&mut self, shape: Shape, scalar: &str) -> String {
        if shape.is_mask() {
            return format!("({scalar} ? {} : {})", self.number(shape, 1), self.number(shape, 0));
        }
        self.call_macro(&format!("splat_{shape}"), &[scalar], |support| {
            support.vector_from(shape, &vec!["a".to_owned(); shape.count()])
        })
    }

    /// The integers from zero up.
    pub fn steps(&mut self, shape: Shape) -> String {
        self.literal(shape, &(0..shape.count() as u64).collect::<Vec<_>>())
    }

    /// `lane` must be in range.
    pub fn extract(&mut self, shape: Shape, vector: &str, lane: &str) -> String {
        if shape.is_mask() {
            self.mask_lane(shape, vector, lane)
        } else {
            format!("{vector}[{lane}]")
        }
    }

    /// `lane` must be in range.
    pub fn insert(&mut self, shape: Shape, vector: &str, lane: &str, scalar: &str) -> String {
        let arguments = [(shape, vector), (Shape::INDEX, lane), (shape.lane(), scalar)];
        self.call_helper(&format!("insert_{shape}"), shape, &arguments, |support| {
            match support.mask_lanes(shape) {
                _ if !shape.is_mask() => "a[b] = c;\nreturn a;",
                Some(_) => "a[b] = -c;\nreturn a;",
                None => "return (a & ~(1ULL << b)) | (u64)c << b;",
            }
            .to_owned()
        })
    }

    /// `picks` numbers the lanes of the first source and then those of the second.
    pub fn shuffle(&mut self, sources: [(Shape, &str); 2], picks: &[usize]) -> String {
        let [(first, _), (second, _)] = sources;
        let result = first.with_lanes(picks.len());
        if result.is_mask() {
            return self.shuffle_masks(sources, picks);
        }
        let shift = shift_of(first, second, picks);
        let name = match shift {
            Some(shift) => format!("shift{shift}_{first}"),
            None => format!("shuffle_{first}_{second}_{}", list(picks).replace(", ", "_")),
        };
        self.call_helper(&name, result, &sources, |support| {
            if let Some(body) = shift.and_then(|shift| support.align(first, shift)) {
                return body;
            }
            let builtin = || Variant::new("__builtin_shufflevector", &["a", "b", &list(picks)]);
            // gcc 12 gets the lane numbers wrong when it shuffles vectors of 128 bytes.
            let variants = (first == second && first.bytes() <= 64).then(builtin);
            let lane = |&pick: &usize| match pick.checked_sub(first.count()) {
                Some(lane) => format!("b[{lane}]"),
                None => format!("a[{pick}]"),
            };
            let lanes: Vec<_> = picks.iter().map(lane).collect();
            first_available(variants, &returning(&support.vector_from(result, &lanes)))
        })
    }

    fn shuffle_masks(&mut self, sources: [(Shape, &str); 2], picks: &[usize]) -> String {
        let bytes = sources.map(|(shape, mask)| {
            let bytes = shape.with_element(Scalar::I8);
            (bytes, self.convert_signed(shape, bytes, mask))
        });
        let shuffled = self.shuffle(bytes.each_ref().map(|(shape, b)| (*shape, &**b)), picks);
        self.is_nonzero(bytes[0].0.with_lanes(picks.len()), &shuffled)
    }

    /// `valignq` or `valignd`. Left to themselves, both compilers use a general permutation, which
    /// needs a register of lane numbers and overwrites an input. Given its builtin, clang still
    /// does, and gcc keeps a second copy of each input as integers.
    fn align(&mut self, shape: Shape, shift: usize) -> Option<String> {
        if !self.is_native_on(Isa::Avx512, shape) || shape.lane_bytes() < 4 {
            return None;
        }
        let mnemonic = format!("align{}", lane_letters(shape.as_integers()));
        let assembly = format!(r#""v{mnemonic} ${shift}, %1, %2, %0" : "=v"(r) : "v"(a), "v"(b)"#);
        Some(format!("{shape} r;\n__asm__({assembly});\nreturn r;"))
    }
}

/// Where `picks` starts, if it takes one whole vector of consecutive lanes out of two.
fn shift_of(first: Shape, second: Shape, picks: &[usize]) -> Option<usize> {
    let start = *picks.first().filter(|&&start| start < first.count())?;
    (first == second && picks.iter().copied().eq(start..start + first.count())).then_some(start)
}
