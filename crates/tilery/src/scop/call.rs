//! The code that takes a region's place: it offers the operands to the kernel, and runs the
//! original loops if that declines.

use tilery_front::c::{Argument, Nest, Region};
use tilery_program::{Array, DType, Storage};

use super::QUIET;

pub struct Call<'a> {
    pub region: &'a Region,
    pub prefix: &'a str,
    pub entry: &'a str,
    /// Whether the build has the instructions that the kernel needs, as a condition for `#if`.
    pub is_supported: &'a str,
}

fn c_type(dtype: DType) -> String {
    match dtype {
        DType::Bool => "_Bool".into(),
        DType::F32 => "float".into(),
        DType::F64 => "double".into(),
        _ => format!(
            "__{}INT{}_TYPE__",
            if dtype.is_unsigned() { "U" } else { "" },
            8 * dtype.bytes()
        ),
    }
}

fn subscripted(argument: &Argument, count: usize) -> String {
    format!("{}{}", argument.name, "[0]".repeat(count))
}

impl Call<'_> {
    fn nest(&self) -> &Nest {
        &self.region.nest
    }

    /// Each with the name of the variable that receives it.
    fn results(&self) -> impl Iterator<Item = (&Array, String)> {
        let results =
            self.nest().program.arrays.values().filter(|it| it.storage == Storage::Result);
        results.enumerate().map(|(k, array)| (array, format!("{}result{k}", self.prefix)))
    }

    /// The results whose variables the region declares. The braces around it would hide those.
    fn declared(&self) -> impl Iterator<Item = (&Array, String)> {
        self.results().filter(|(array, _)| self.nest().declared.contains(&array.name))
    }

    /// `original` is all between the two pragmas.
    pub fn around(&self, original: &[u8]) -> Vec<u8> {
        let (p, [first, last]) = (self.prefix, self.region.lines);
        let mut before: Vec<_> =
            self.declared().map(|(it, name)| format!("{} {name};", c_type(it.dtype))).collect();
        before.extend(self.offer());
        let mut between = vec![format!("  ), {}, {p}table);", self.has_same_types())];
        for (array, name) in self.results().filter(|it| !self.nest().declared.contains(&it.0.name))
        {
            let (variable, is_pointer) = (&array.name, self.nest().pointers.contains(&array.name));
            let value = if is_pointer {
                format!("(__typeof__({variable})){p}origins[{name}]")
            } else {
                name
            };
            between.push(format!("  if ({p}done) {variable} = {value};"));
        }
        between.push(format!(
            "  }}\n#pragma GCC diagnostic pop\n#else\n\
             #warning \"the original loops will run: build as C99 or later with -march=native, or run tilery opt again\"\n\
             #endif\n  if (!{p}done) {{\n#line {}\n",
            first + 1
        ));
        let (mut after, mut again) = (Vec::new(), Vec::new());
        for (Array { name: variable, dtype, .. }, name) in self.declared() {
            let message = format!("the type of {variable} has changed: run tilery opt again");
            after.push(format!(
                "  _Static_assert({}, \"{message}\");",
                self.has_type(variable, *dtype)
            ));
            after.push(format!("  {name} = {variable};"));
            again.push(format!(
                "{} {variable} __attribute__((__unused__)) = {name};",
                c_type(*dtype)
            ));
        }
        after.extend(
            ["  }\n}".to_owned()].into_iter().chain(again).chain([format!("#line {}\n", last + 1)]),
        );
        let is_crlf = original.ends_with(b"\r\n");
        let [before, between, after] = [before, between, after].map(|lines| {
            lines.join("\n").replace('\n', if is_crlf { "\r\n" } else { "\n" }).into_bytes()
        });
        [&before, &self.region.text, &between, original, &after].concat()
    }

    /// Up to the start of the region's text, which the preprocessor turns into a string.
    fn offer(&self) -> Vec<String> {
        let Self { prefix: p, entry, is_supported, .. } = *self;
        let mut lines = vec![format!(
            "{{ /* Rewritten by tilery opt. The optimised loops are at the end of the file. */\n\
             #define {p}IS(x, bytes, kind) (sizeof(x) == bytes && kind == __extension__ _Generic((__typeof__(x))0, \\\n    \
             _Bool: 'b', float: 'f', double: 'f', char: (char)-1 < 0 ? 'i' : 'u', signed char: 'i', \\\n    \
             short: 'i', signed: 'i', long: 'i', long long: 'i', default: 'u'))\n  \
             signed {p}done = 0;\n#if {is_supported}\n{QUIET}\
             #define {p}QUOTE(...) #__VA_ARGS__\n#define {p}TEXT(...) {p}QUOTE(__VA_ARGS__)\n  \
             {{\n  extern signed {entry}(const char *, signed, const long long *);"
        )];
        let row = |role: char, name: &str| {
            format!("'{role}', (__INTPTR_TYPE__)&{name}, sizeof {name}, 0")
        };
        let mut rows: Vec<_> = self.nest().arguments.iter().map(array_row).collect();
        for (array, name) in self.results() {
            if !self.nest().declared.contains(&array.name) {
                lines.push(format!("  {} {name};", c_type(array.dtype)));
            }
            rows.push(row('o', &name));
        }
        for (k, input) in self.nest().program.inputs.values().enumerate() {
            lines.push(format!("  __typeof__({0}) {p}input{k} = {0};", input.name));
            rows.push(row('i', &format!("{p}input{k}")));
        }
        if !self.nest().pointers.is_empty() {
            let origins =
                self.nest().origins.iter().map(|name| format!("(__INTPTR_TYPE__){name}, "));
            lines.push(format!(
                "  const __INTPTR_TYPE__ {p}origins[] = {{{}}};",
                origins.collect::<String>()
            ));
        }
        let shared = self.nest().shared.iter();
        rows.extend(
            shared.map(|(name, is_written)| row(if *is_written { 'S' } else { 's' }, name)),
        );
        rows.push("0".into());
        lines.push(format!("  const long long {p}table[] = {{\n    {}}};", rows.join(",\n    ")));
        lines.push(format!("  {p}done = {entry}({p}TEXT(\n"));
        lines
    }

    fn has_type(&self, name: &str, dtype: DType) -> String {
        format!("{}IS({name}, {}, '{}')", self.prefix, dtype.bytes(), dtype.kind())
    }

    /// Whether the names mean what they did, since this build may have other flags.
    fn has_same_types(&self) -> String {
        let Nest { types, constants, arguments, .. } = self.nest();
        let mut tests: Vec<_> =
            types.iter().map(|(name, dtype)| self.has_type(name, *dtype)).collect();
        tests.extend(constants.iter().map(|(name, value)| format!("{name} == {value}")));
        for argument in arguments {
            tests.extend((1..argument.depth).map(|count| {
                let (row, not) = (
                    subscripted(argument, count),
                    if count == 1 && argument.has_row_pointers { "" } else { "!" },
                );
                format!(
                    "{not}__builtin_types_compatible_p(__typeof__({row}), __typeof__(&{row}[0]))"
                )
            }));
        }
        if tests.is_empty() { "1".into() } else { tests.join("\n    && ") }
    }
}

fn array_row(argument: &Argument) -> String {
    let Argument { name, depth, subscripts, has_row_pointers, is_written } = argument;
    let role = [['r', 'w'], ['R', 'W']][usize::from(*has_row_pointers)][usize::from(*is_written)];
    let size = |count| format!("(long long)sizeof {}", subscripted(argument, count));
    let steps: String = subscripts.iter().map(|k| format!(", {}", size(k + 1))).collect();
    format!("'{role}', (__INTPTR_TYPE__){name}, {}, {}{steps}", size(*depth), subscripts.len())
}
