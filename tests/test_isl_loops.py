"""`tilery isl codegen` against isl, on the files in TILERY_CONFORMANCE and on random schedules."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

if "TILERY_CONFORMANCE" not in os.environ:
    pytest.skip("TILERY_CONFORMANCE is not set", allow_module_level=True)

import isl_oracle
import random_schedules

LONG = os.environ.get("TILERY_LONG_TESTS") == "1"

# Starting Python takes far longer than generating loops, so one process runs all the commands.
COMMANDS = """
import sys
from tilery import _native
for path in sys.argv[1:]:
    assert _native.run_command(["tilery", "isl", "codegen", path]) == 0
    print("@", flush=True)
"""


def compare(paths):
    """Checks the code of each file, and gives the ratios of our costs to isl's."""
    output = subprocess.check_output([sys.executable, "-c", COMMANDS, *paths], text=True)
    costs = []
    for path, fragment in zip(paths, output.split("@\n")[:-1], strict=True):
        try:
            costs.append(isl_oracle.compare(path.read_text(), fragment))
        except AssertionError as error:
            pytest.fail(f"{path}: {error}\n{path.read_text()}\n{fragment}")
    ratios = {}
    for kind in "lines", "conditions", "divisions":
        ours, theirs = (
            sum(getattr(cost, kind) for cost in side) for side in zip(*costs, strict=True)
        )
        print(f"{kind}: {ours} against isl's {theirs}")
        ratios[kind] = ours / max(theirs, 1)
    return ratios


def write(folder, texts):
    paths = [folder / f"{number}.txt" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return paths


def test_isls_inputs_run_the_same_instances_as_cheaply():
    folder = Path(os.environ["TILERY_CONFORMANCE"], "isl", "codegen")
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".in", ".st"))
    assert len(paths) == 215
    ratios = compare(paths)
    assert max(ratios.values()) <= 1.2, ratios


def test_random_schedules_run_the_same_instances(tmp_path):
    seeds = range(600 if LONG else 40)
    compare(write(tmp_path, [random_schedules.schedule(random.Random(seed)) for seed in seeds]))


def test_coefficients_past_64_bits(tmp_path):
    seeds = range(200 if LONG else 15)
    compare(write(tmp_path, [random_schedules.wide(random.Random(seed)) for seed in seeds]))
