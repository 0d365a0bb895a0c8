"""Times parsing, verifying and printing 100,000 operations, against mlir-opt.

cargo build --release -p tilery-ir --example reprint
python benchmarks/mlir_text.py target/release/examples/reprint
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

OPERATIONS = 100_000
ROUNDS = 5
GRID = "memref<?x?xf32>"
ROW = "vector<8xf32>"
ARGUMENTS = f"%u: {GRID}, %v: {GRID}, %n: index, %x: f32"


def nest(k: int) -> list[str]:
    """Ten lines that hold ten operations."""
    return [
        f"%c{k} = arith.constant {k}.25 : f32",
        f"%w{k} = vector.broadcast %c{k} : f32 to {ROW}",
        "affine.for %i = 1 to %n {",
        f"%j = affine.apply affine_map<(d0) -> (d0 * 8 + {k % 50})>(%i)",
        f"%a = affine.load %u[%i - 1, %j + {k % 3}] : {GRID}",
        f"%b = vector.transfer_read %u[%i, %j], %a {{in_bounds = [true]}} : {GRID}, {ROW}",
        f"%d = arith.mulf %b, %w{k} : {ROW}",
        f"%e = vector.shuffle %b, %d [1, 2, 3, 4, 5, 6, 7, 8] : {ROW}, {ROW}",
        f"%f = vector.fma %b, %d, %e : {ROW}",
        f"vector.store %f, %v[%i, %j] : {GRID}, {ROW} }}",
    ]


def chain(k: int) -> list[str]:
    names = ["%x" if k == 0 else f"%s{10 * k - 1}", *(f"%s{10 * k + i}" for i in range(10))]
    return [f"{new} = arith.addf {old}, %x : f32" for old, new in pairwise(names)]


def module(part: Callable[[int], list[str]], functions: int) -> str:
    body = "\n".join(line for k in range(OPERATIONS // 10 // functions) for line in part(k))
    return "".join(
        f"func.func @f{i}({ARGUMENTS}) {{\n{body}\nreturn\n}}\n" for i in range(functions)
    )


def timed(command: list[str]) -> tuple[float, bytes]:
    start = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - start, output.strip()


def compare(name: str, path: Path, reprint: str) -> None:
    pairs = []
    for _ in range(ROUNDS):
        (ours, printed), (theirs, expected) = (
            timed([reprint, str(path)]),
            timed(["mlir-opt-22", str(path)]),
        )
        assert printed == expected, f"{name}: the outputs differ"
        pairs.append((ours, theirs, theirs / ours))
    ours, theirs, ratio = map(statistics.median, zip(*pairs, strict=True))
    print(f"{name:32} tilery-ir {ours:.3f} s   mlir-opt {theirs:.3f} s   {ratio:.1f}x")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    modules = {
        "vector nests in 100 functions": module(nest, 100),
        "arith.addf in one function": module(chain, 1),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.mlir")
        for name, text in modules.items():
            path.write_text(text)
            compare(name, path, sys.argv[1])
        generic = ["mlir-opt-22", "--mlir-print-op-generic", str(path)]
        path.write_text(module(nest, 100))
        path.write_bytes(timed(generic)[1])
        compare("the nests in generic form", path, sys.argv[1])


if __name__ == "__main__":
    main()
