"""Lowers and runs a module with MLIR 22's own tools, by the commands in docs/mlir.md."""

import shutil
import subprocess
import sys

IS_INSTALLED = shutil.which("mlir-opt-22") is not None
LOWERING = [
    "--convert-vector-to-scf=full-unroll",
    "--expand-strided-metadata",
    "--lower-affine",
    "--arith-expand",
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm",
    "--convert-math-to-llvm",
    "--convert-math-to-libm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]
LIBRARY = "/usr/lib/llvm-22/lib/libmlir_c_runner_utils.so.22.1"


def output(*command: object, text: str = "") -> str:
    arguments = [str(word) for word in command]
    done = subprocess.run(arguments, input=text, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{arguments[0]} gave {done.returncode}: {done.stderr[:2000]}")
    return done.stdout


def tilery(*arguments: object) -> str:
    return output(sys.executable, "-m", "tilery", *arguments)


def opt(text: str, *passes: str) -> str:
    return output("mlir-opt-22", *passes, text=text)


def run(text: str, level: int = 0) -> str:
    """What the module's `main` prints."""
    flags = [f"-O{level}", "--entry-point-result=void", f"--shared-libs={LIBRARY}"]
    return output("mlir-runner-22", *flags, text=opt(text, *LOWERING))
