"""Times `tilery opt` on jacobi.mlir against MLIR's affine passes, both under `mlir-runner -O3`.

The sizes are made static, and the interior a multiple of every tile and vector, which MLIR's
vectoriser needs to give the right answer. All runs are on one thread.
"""

import statistics
import tempfile
from pathlib import Path

import stock_mlir

SIDE, STEPS, PAIRS = 3074, 16, 5
GRID = f"memref<{SIDE}x{SIDE}xf64>"
MAIN = f"""
func.func private @rtclock() -> f64
func.func @main() {{
  %A = memref.alloc() {{alignment = 64}} : {GRID}
  %B = memref.alloc() {{alignment = 64}} : {GRID}
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %side = arith.constant {SIDE} : index
  %steps = arith.constant {STEPS} : index
  scf.parallel (%i, %j) = (%c0, %c0) to (%side, %side) step (%c1, %c1) {{
    %mixed = affine.apply affine_map<(i, j) -> ((i * 7919 + j * 104729) mod 1009)>(%i, %j)
    %whole = arith.index_cast %mixed : index to i64
    %value = arith.sitofp %whole : i64 to f64
    memref.store %value, %A[%i, %j] : {GRID}
    memref.store %value, %B[%i, %j] : {GRID}
  }}
  %start = call @rtclock() : () -> f64
  call @jacobi(%A, %B, %steps) : ({GRID}, {GRID}, index) -> ()
  %end = call @rtclock() : () -> f64
  %seconds = arith.subf %end, %start : f64
  vector.print %seconds : f64
  %none = arith.constant 0 : i64
  %hash = scf.for %i = %c0 to %side step %c1 iter_args(%outer = %none) -> i64 {{
    %row = scf.for %j = %c0 to %side step %c1 iter_args(%inner = %outer) -> i64 {{
      %value = memref.load %A[%i, %j] : {GRID}
      %bits = arith.bitcast %value : f64 to i64
      %sum = arith.addi %inner, %bits : i64
      scf.yield %sum : i64
    }}
    scf.yield %row : i64
  }}
  vector.print %hash : i64
  return
}}
"""


def pipelines() -> list[list[str]]:
    sizes = ("32,32", "16,512", "64,1024")
    tiles = [[f"affine-loop-tile{{tile-sizes={size}}}"] for size in sizes]
    vectors = [[f"affine-super-vectorize{{virtual-vector-size={lanes}}}"] for lanes in (4, 8, 32)]
    jam = ["affine-loop-unroll-jam{unroll-jam-factor=4}", "affine-scalrep"]
    alone = [[], ["affine-loop-fusion"], jam, *tiles, *vectors]
    return alone + [first + vectors[1] for first in (jam, *tiles)]


def with_passes(sweeps: str, passes: list[str]) -> str:
    """The passes only tile an outermost nest, so they see the sweeps without the time loop."""
    pipeline = ",".join(["canonicalize", *passes, "canonicalize", "cse"])
    tuned = stock_mlir.opt(sweeps, f"--pass-pipeline=builtin.module(func.func({pipeline}))")
    driver = f"""func.func @jacobi(%A: {GRID}, %B: {GRID}, %steps: index) {{
      affine.for %t = 0 to %steps {{
        func.call @sweeps(%A, %B, %t) : ({GRID}, {GRID}, index) -> ()
      }}
      return
    }}"""
    return tuned[: tuned.rindex("}")] + driver + MAIN + "}"


def timed(text: str) -> tuple[float, str]:
    seconds, checksum = stock_mlir.run(text, 3).split()
    return float(seconds), checksum


def main() -> None:
    source = (Path(__file__).parent / "jacobi.mlir").read_text().replace("memref<?x?xf64>", GRID)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "jacobi.mlir")
        path.write_text(source + MAIN)
        ours = stock_mlir.tilery("opt", path, "--threads", 1)
    _, expected = timed(source + MAIN)
    sweeps = source.replace("@jacobi", "@sweeps").replace("affine.for %t = 0 to %steps {", "")
    sweeps = sweeps.replace("}\n  return", "return")
    right = []
    for passes in pipelines():
        text = with_passes(sweeps, passes)
        seconds, checksum = timed(text)
        print(f"{seconds:6.3f} s  {' '.join(passes)}{'' if checksum == expected else '  WRONG'}")
        if checksum == expected:
            right.append((seconds, text))
    ratios = []
    for _ in range(PAIRS):
        (theirs, _), (seconds, checksum) = timed(min(right)[1]), timed(ours)
        assert checksum == expected, "Tilery's result differs"
        print(f"MLIR's best {theirs:.3f} s, Tilery {seconds:.3f} s")
        ratios.append(theirs / seconds)
    print(f"{statistics.median(ratios):.1f} times as fast ({min(ratios):.1f} to {max(ratios):.1f})")


if __name__ == "__main__":
    main()
