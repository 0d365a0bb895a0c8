"""Pluto: C loop nests, time-tiled by the `polycc` in $POLYCC and compiled like the C peer."""

import ctypes
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import cases
import peer_c
from cases import Case, State
from program import Config, Program, cache_path, place, store

FLAGS = ("--pet", "--tile", "--parallel", "--nounrolljam", "--silent")
SHAPES = {"wavefront": ["--nodiamond-tile"], "diamond": [], "full": ["--full-diamond-tile"]}
# Sizes along Pluto's tiling hyperplanes. The last is the contiguous axis.
TILES: dict[str, list[tuple[str | int, ...]]] = {
    "heat2d": [
        ("diamond", 32, 32, 256),
        ("diamond", 64, 64, 128),
        ("diamond", 64, 64, 512),
        ("diamond", 128, 128, 256),
        ("full", 128, 128, 128),
        ("wavefront", 32, 16, 256),
    ],
    "heat3d": [
        ("diamond", 16, 16, 16, 1024),
        ("diamond", 32, 32, 16, 1024),
        ("diamond", 32, 32, 8, 1024),
        ("wavefront", 8, 16, 8, 1024),
    ],
    "wave3d": [
        ("diamond", 32, 32, 16, 1024),
        ("diamond", 64, 64, 16, 1024),
        ("wavefront", 4, 16, 16, 1024),
        ("wavefront", 8, 32, 32, 1024),
    ],
    "fdtd2d": [
        ("diamond", 32, 32, 256),
        ("diamond", 64, 64, 512),
        ("wavefront", 32, 16, 256),
        ("wavefront", 16, 32, 1024),
    ],
}

# Pluto sees a swapped pair as one array. gcc sees two pointers, so that each is placed freely.
SOURCE = """{defines}
#ifdef COMPILING
#define PAIR(u) (*u[2]) ROWS
#else
#define PAIR(u) u[2][FIRST] ROWS
#endif
void nest({parameters}, int steps, int nz, int ny, int nx) {{
    const REAL {constants};
#pragma scop
    for (int t = 0; t < steps; t++) {{
        {body}
    }}
#pragma endscop
}}
"""


def sweep(case: Case, statement: str) -> str:
    axes = zip("zyx"[-len(case.shape) :], case.margin, strict=True)
    return "".join(f"for (int {v} = {r}; {v} < n{v} - {r}; {v}++) " for v, r in axes) + statement


def ring(axes: str, distance: int) -> str:
    cells = (
        "".join(f"[{v} {sign} {distance}]" if v == moved else f"[{v}]" for v in axes)
        for moved in axes
        for sign in "-+"
    )
    return " + ".join(f"u[t % 2]{cell}" for cell in cells)


def nest(case: Case) -> tuple[str, dict[str, float], list[str]]:
    """The parameters, the constants, and the statement of each sweep of a step."""
    axes = "zyx"[-len(case.shape) :]
    here = "".join(f"[{v}]" for v in axes)
    now, then = f"u[t % 2]{here}", f"u[(t + 1) % 2]{here}"
    if case.kernel == "fdtd2d":
        statements = [
            "ex[y][x] -= e * (hz[y][x] - hz[y][x - 1]);",
            "ey[y][x] -= e * (hz[y][x] - hz[y - 1][x]);",
            "hz[y][x] -= h * (ex[y][x + 1] - ex[y][x] + ey[y + 1][x] - ey[y][x]);",
        ]
        fields = ", ".join(f"REAL {name}[restrict FIRST] ROWS" for name in case.fields)
        return fields, {"e": cases.YEE_E, "h": cases.YEE_H}, statements
    if case.kernel == "wave3d":
        weights = {f"w{d}": w * (1 if d else 3) for d, w in enumerate(cases.WAVE)}
        lap = f"w0 * {now}" + "".join(f" + w{d} * ({ring(axes, d)})" for d in range(1, 5))
        update = f"{then} = 2 * {now} - {then} + m{here} * ({lap});"
        return "REAL PAIR(u), REAL m[FIRST] ROWS", weights, [update]
    update = f"{then} = {now} + alpha * ({ring(axes, 1)} - {2 * len(axes)} * {now});"
    return "REAL PAIR(u)", {"alpha": cases.ALPHA}, [update]


def source(case: Case) -> str:
    parameters, constants, statements = nest(case)
    defines = {
        "REAL": "float" if case.dtype is np.float32 else "double",
        "FIRST": case.shape[0],
        "ROWS": "".join(f"[{n}]" for n in case.shape[1:]),
    }
    return SOURCE.format(
        defines="\n".join(f"#define {name} {value}" for name, value in defines.items()),
        parameters=parameters,
        constants=", ".join(f"{name} = {value}" for name, value in constants.items()),
        body="\n        ".join(sweep(case, statement) for statement in statements),
    )


def transformed(case: Case, config: Config) -> Path:
    text = source(case)
    command = [os.environ["POLYCC"], "nest.c", *FLAGS, *SHAPES[config["shape"]], "-o", "tiled.c"]
    path = cache_path(f"{case.kernel}-pluto.c", text, command, config["tile"])
    if path.exists():
        return path
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nest.c").write_text(text)
        Path(folder, "tile.sizes").write_text("\n".join(map(str, config["tile"])) + "\n")
        subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)
        # Pluto marks its vector loops for Intel's compiler.
        tiled = Path(folder, "tiled.c").read_text().replace("#pragma ivdep", "#pragma GCC ivdep")
    store(path, lambda it: it.write_text(tiled.replace("#pragma vector always", "")))
    return path


def compiled(tiled: Path) -> ctypes.CDLL:
    """Kept too, since gcc takes many seconds over the loops of fdtd2d."""
    command = ["gcc", *peer_c.FLAGS, "-DCOMPILING", str(tiled), "-o"]
    path = cache_path(f"{tiled.stem}.so", command, platform.node())
    if not path.exists():
        store(path, lambda it: subprocess.run([*command, it], check=True))
    return ctypes.CDLL(str(path))


def configs(case: Case) -> list[Config]:
    return [{"shape": shape, "tile": tile} for shape, *tile in TILES[case.kernel]]


def build(case: Case, state: State, config: Config) -> Program:
    function = compiled(transformed(case, config)).nest
    arrays = place(state, case.radius[-1])
    extents = (1, *case.shape)[-3:]

    def advance(steps: int) -> None:
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays.values()]
        if case.swaps:
            function((ctypes.c_void_p * 2)(*pointers[:2]), *pointers[2:], steps, *extents)
        else:
            function(*pointers, steps, *extents)
        if steps % 2:
            case.swap(arrays)

    return Program(advance, lambda: arrays)
