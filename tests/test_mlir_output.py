"""`emit("mlir")` gives the same under `mlir-runner`, in our interpreter and as our C.

Each module goes through `mlir-opt` first, so that what it prints is read back too. A few cases run
by default; TILERY_LONG_TESTS=1 runs every example and every kernel of the suite.
"""

import importlib
import inspect
import os
import re
from dataclasses import replace

import numpy as np
import pytest

import stock_mlir
import tilery
from cases import CASES
from oracle import Call, arrays_in, fields

pytestmark = pytest.mark.skipif(not stock_mlir.IS_INSTALLED, reason="needs mlir-22-tools")

QUICK = {"heat2d", "life"}
GALLERY = {
    "acoustic": 20,
    "cavity": 20,
    "dam_break": 20,
    "lattice_boltzmann": 20,
    "life": 20,
    "multigrid": 64,
    "ripples": 0,
}
SLOT = re.compile(r"//   ([as])\d+: (\w+).*?(?:`(.*)`.*)?, such as (.*)")


def suite_call(name, fastmath):
    case = CASES[name]
    state = replace(case, shape=(37, 70) if len(case.shape) == 2 else (13, 14, 27)).initial()
    function = getattr(importlib.import_module("kernels"), case.kernel)
    return tilery.jit(function, fastmath=fastmath), (*state.values(), min(case.steps, 7))


def gallery_call(name):
    module = importlib.import_module(name)
    if name == "ripples":
        return module.advance, (*fields(3, (37, 70), np.float32), *fields(1, 9, np.float32))
    return module.problem(GALLERY[name])


def array_lines(name, array, ty):
    """The global for an array, the lines that make it `%name`, and those that print its bits."""
    element = re.search(r"[if]\d+", ty)[0]
    flat = f"memref<{array.size}x{element}>"
    sizes, strides = list(array.shape), [step // array.itemsize for step in array.strides]
    define = f'memref.global @{name} : {flat} = dense<"0x{array.tobytes().hex()}">'
    static = "".join(f"{n}x" for n in sizes)
    shaped = f"memref<{static}{element}, strided<{strides}>>"
    make = f"""%{name}_flat = memref.get_global @{name} : {flat}
        %{name}_shaped = memref.reinterpret_cast %{name}_flat
          to offset: [0], sizes: {sizes}, strides: {strides} : {flat} to {shaped}
        %{name} = memref.cast %{name}_shaped : {shaped} to {ty}"""
    show = f"""affine.for %k = 0 to {array.size} {{
        %cell = affine.load %{name}_flat[%k] : {flat}
        %bits = arith.bitcast %cell : {element} to i{element[1:]}
        vector.print %bits : i{element[1:]}
    }}"""
    return define, make, show


def with_main(text, scope):
    """The module with a `main` that calls the kernel as its comment says, and the arrays passed."""
    types = re.findall(r"%arg\d+: (memref<.*?>>|\w+)", re.search(r"@kernel\(.*", text)[0])
    values = []
    for kind, dtype, name, example in SLOT.findall(text):
        if kind == "s":
            values.append(example.removesuffix("f"))
        elif name:
            values.append(eval(name, scope))
        else:
            values.append(np.zeros(eval(example), f"{dtype[0]}{int(dtype[1:]) // 8}"))
    values += ["3", *(np.zeros(int(n), np.int64) for n in re.findall(r"named: i64\[(\d+)", text))]
    lines = []
    for k, (value, ty) in enumerate(zip(values, types, strict=True)):
        if isinstance(value, str):
            literal = f"{float(value):.17e}" if ty.startswith("f") else value
            lines.append(("", f"%v{k} = arith.constant {literal} : {ty}", ""))
        else:
            lines.append(array_lines(f"v{k}", value, ty))
    define, make, show = ("\n".join(part) for part in zip(*lines, strict=True))
    operands = ", ".join(f"%v{k}" for k in range(len(types)))
    call = f"call @kernel({operands}) : ({', '.join(types)}) -> ()"
    main = f"{define}\nfunc.func @main() {{\n{make}\n{call}\n{show}\nreturn\n}}\n}}"
    return text[: text.rindex("}")] + main, [it for it in values if not isinstance(it, str)]


def printed_arrays(printed, like):
    numbers, ends = np.array(printed.split(), np.int64), np.cumsum([it.size for it in like])
    parts = zip(np.split(numbers, ends[:-1]), like, strict=True)
    return [bits.astype(f"i{it.itemsize}").view(it.dtype).reshape(it.shape) for bits, it in parts]


def check_everywhere(function, arguments, path):
    text = function.emit("mlir", *arguments)
    names = inspect.signature(function.py_func).bind(*arguments).arguments
    module, arrays = with_main(text, function.py_func.__globals__ | names)
    path.write_text(stock_mlir.opt(module))
    runs = [stock_mlir.tilery("run", path, *flags) for flags in ([], ["--interpret"])]
    compiled, *others = (printed_arrays(it, arrays) for it in (*runs, stock_mlir.run(module)))
    for other in others:
        for found, expected in zip(other, compiled, strict=True):
            if "afn" in text:
                np.testing.assert_allclose(found, expected, 1e-12, 1e-14)
            else:
                assert found.tobytes() == expected.tobytes()
    call = Call(arguments, {})
    returned = function(*call.args)
    passed = [call.copy(it) for it in arrays_in(arguments) if any(it is array for array in arrays)]
    for array in passed + arrays_in(returned):
        assert array.tobytes() in [it.tobytes() for it in compiled]


@pytest.fixture(autouse=True)
def tiny_tiles(monkeypatch, request):
    if not os.environ.get("TILERY_LONG_TESTS") and request.node.callspec.id not in QUICK:
        pytest.skip("a long test")
    monkeypatch.setenv("TILERY_CACHE_BYTES", "1024,32768")


@pytest.mark.parametrize("name", GALLERY)
def test_example(name, tmp_path):
    check_everywhere(*gallery_call(name), tmp_path / "example.mlir")


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if name == case.kernel])
def test_suite_kernel(name, tmp_path):
    for fastmath in (False, True) if os.environ.get("TILERY_LONG_TESTS") else (False,):
        check_everywhere(*suite_call(name, fastmath), tmp_path / "kernel.mlir")
