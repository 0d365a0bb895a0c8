"""Seeded random loop nests over single cells, as MLIR text."""

import random

GRID, ROW = "memref<?x?xf64>", "memref<?xf64>"
ARRAYS = {"%a": GRID, "%b": GRID, "%c": GRID, "%x": ROW}
# Loops stay within 2 of each end of an axis, and subscripts within 2 of a counter.
RANGES = [
    "2 to affine_map<()[n] -> (n - 2)>()[%n]",
    "2 to affine_map<()[n] -> (n - 2)>()[%n]",
    "2 to affine_map<()[n] -> (n - 2)>()[%n]",
    "3 to affine_map<()[n] -> (n - 2)>()[%n] step 2",
    "2 to 5",
    "2 to min affine_map<()[n] -> (n - 2, 11)>()[%n]",
]
ARITHMETIC = ["addf", "subf", "addf", "maxnumf"]


class Nests:
    def __init__(self, seed):
        self.rng, self.lines, self.names = random.Random(seed), [], 0
        self.counters, self.values, self.arrays = [], ["%half"], dict(ARRAYS)

    def name(self):
        self.names += 1
        return f"%v{self.names}"

    def define(self, operation):
        self.lines.append(f"{(name := self.name())} = {operation}")
        return name

    def subscript(self, usual):
        if not self.counters:
            return "3"
        counter, offset = self.counters[max(usual, -len(self.counters))], self.rng.randint(-2, 2)
        unusual = [
            f"{self.rng.choice(self.counters)}",
            f"symbol(%n) - 1 - {counter}",
            f"{counter} floordiv 2",
            f"({counter} + 3) mod 4",
            f"({counter} * 3) mod symbol(%n)",
            f"({counter} + {self.rng.choice(self.counters)}) floordiv 2",
        ]
        return self.rng.choice(unusual) if self.rng.random() < 0.08 else f"{counter} + {offset}"

    def cell(self, other_than=None):
        array = self.rng.choice([it for it in self.arrays if it != other_than])
        axes = (-2, -1) if self.arrays[array] == GRID else (-1,)
        return array, f"{array}[{', '.join(map(self.subscript, axes))}] : {self.arrays[array]}"

    def value(self, other_than=None):
        total = self.define(f"affine.load {self.cell(other_than)[1]}")
        for _ in range(self.rng.randint(0, 2)):
            is_new = self.rng.random() < 0.7
            term = self.define(f"affine.load {self.cell(other_than)[1]}") if is_new else None
            operands = f"{total}, {term or self.rng.choice(self.values)}"
            total = self.define(f"arith.{self.rng.choice(ARITHMETIC)} {operands} : f64")
        self.values.append(self.define(f"arith.mulf {total}, %half : f64"))
        return self.values[-1]

    def region(self, head, body, counter=None):
        outer = list(self.counters), list(self.values)
        self.lines.append(head + " {")
        self.counters += [counter] if counter else []
        body()
        self.lines.append("}")
        self.counters, self.values = outer

    def loop_head(self):
        ranges = RANGES + [f"2 to affine_map<(i) -> (i)>({it})" for it in self.counters[-1:]]
        return (counter := self.name()), f"affine.for {counter} = {self.rng.choice(ranges)}"

    def store(self):
        array, cell = self.cell()
        self.lines.append(
            f"affine.store {self.value(self.rng.choice([array, array, None]))}, {cell}"
        )

    def total(self):
        (counter, head), result, so_far = self.loop_head(), self.name(), self.name()

        def body():
            new = self.define(f"arith.addf {so_far}, {self.value()} : f64")
            self.lines.append(f"affine.yield {new} : f64")

        self.region(f"{result} = {head} iter_args({so_far} = %half) -> f64", body, counter)
        self.lines.append(f"affine.store {result}, {self.cell()[1]}")

    def branch(self):
        if self.rng.random() < 0.5:
            head = "scf.if " + self.define(f"arith.cmpf ult, {self.value()}, {self.value()} : f64")
        else:
            tests = ["i - 3 >= 0, n - 4 - i >= 0", "i - 2 == 0", "i mod 2 == 0", "i - n + 3 == 0"]
            condition = f"affine_set<(i)[n] : ({self.rng.choice(tests)})>"
            head = f"affine.if {condition}({self.rng.choice(self.counters)})[%n]"
        self.region(head, self.store)
        if self.rng.random() < 0.6:
            self.region("else", self.store)

    def block(self):
        for _ in range(self.rng.choice([1, 1, 2, 3])):
            if self.rng.random() < [0.95, 0.85, 0.05, 0][len(self.counters)]:
                counter, head = self.loop_head()
                self.region(head, self.block, counter)
            else:
                rare = [self.total, self.branch] if self.counters else []
                self.rng.choice([self.store] * 4 + rare)()

    def time_loop(self):
        if self.rng.random() < 0.7:
            return self.region("affine.for %t = 0 to %steps", self.block)
        self.arrays = {"%old": GRID, "%new": GRID, "%c": GRID, "%x": ROW}

        def body():
            self.block()
            self.lines.append(f"affine.yield %new, %old : {GRID}, {GRID}")

        carried = f"iter_args(%old = %a, %new = %b) -> ({GRID}, {GRID})"
        return self.region(f"%last:2 = affine.for %t = 0 to %steps {carried}", body)


def function(seed):
    nests = Nests(seed)
    nests.time_loop()
    parameters = ", ".join(f"{name}: {ty}" for name, ty in ARRAYS.items())
    head = f"func.func private @nest{seed}({parameters}, %n: index, %steps: index) {{"
    return "\n".join([head, "%half = arith.constant 0.4 : f64", *nests.lines, "return\n}\n"])


SUPPORT = f"""
func.func private @rough(%n: index, %seed: index) -> {GRID} {{
  %grid = memref.alloc(%n, %n) : {GRID}
  affine.parallel (%i, %j) = (0, 0) to (symbol(%n), symbol(%n)) {{
    %k = affine.apply affine_map<(i, j)[s] -> ((i * 791 + j * 479 + s) mod 101 - 50)>(%i, %j)[%seed]
    %whole = arith.index_cast %k : index to i32
    %value = arith.sitofp %whole : i32 to f64
    affine.store %value, %grid[%i, %j] : {GRID}
  }}
  return %grid : {GRID}
}}

func.func private @show(%grid: {GRID}, %n: index) {{
  %odd = arith.constant 1000003 : i64
  %hash = affine.for %i = 0 to %n iter_args(%outer = %odd) -> i64 {{
    %row = affine.for %j = 0 to %n iter_args(%inner = %outer) -> i64 {{
      %value = affine.load %grid[%i, %j] : {GRID}
      %zero = arith.constant 0.0 : f64
      %unsigned = arith.addf %value, %zero : f64
      %bits = arith.bitcast %unsigned : f64 to i64
      %mixed = arith.muli %inner, %odd : i64
      %sum = arith.addi %mixed, %bits : i64
      affine.yield %sum : i64
    }}
    affine.yield %row : i64
  }}
  vector.print %hash : i64
  return
}}
"""


def caller(seed, size, steps, is_aliased):
    make = "\n".join(
        f"%s{k} = arith.constant {k * 17} : index\n"
        f"%g{k} = call @rough(%n, %s{k}) : (index, index) -> {GRID}"
        for k in range(4)
    )
    show = "\n".join(f"call @show(%g{k}, %n) : ({GRID}, index) -> ()" for k in range(4))
    types = ", ".join(ARRAYS.values())
    return f"""func.func private @call{seed}_{size}() {{
      vector.print str "seed {seed}, size {size}\\n"
      %n = arith.constant {size} : index
      %steps = arith.constant {steps} : index
      {make}
      %x = memref.reinterpret_cast %g3 to offset: [0], sizes: [%n], strides: [1] : {GRID} to {ROW}
      call @nest{seed}(%g0, %g{0 if is_aliased else 1}, %g2, %x, %n, %steps)
        : ({types}, index, index) -> ()
      {show}
      return
    }}
    """


def module(seeds):
    """A module whose `main` runs each nest at several sizes, and prints hashes of the arrays."""
    calls = [(s, *how) for s in seeds for how in [(21, 3, False), (7, 2, False), (8, 1, True)]]
    main = "".join(f"call @call{seed}_{size}() : () -> ()\n" for seed, size, *_ in calls)
    parts = [SUPPORT, *map(function, seeds), *(caller(*call) for call in calls)]
    return "".join(parts) + f"func.func @main() {{\n{main}return\n}}\n"
