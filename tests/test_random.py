"""A slice of the campaign: random programs in random settings do what NumPy does."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import random_subset
import random_themes
import tilery
from campaign import shrink
from campaign.builds import BUILDS, USUAL, available
from campaign.cases import Case, draw, isas
from campaign.check import Verdict, check
from campaign.passes import SEVERAL
from oracle import check as check_call
from oracle import evaluated, fields
from plant_faults import FAULTS, ROOT
from themes import THEMES

SCALE = 20 if os.environ.get("TILERY_LONG_TESTS") else 1
BATCH = 25


def run(seeds, build=None, family=None):
    """Counts the verdicts, and the passes that were reached."""
    counts, builds = Counter(), {build: 1} if build else available(USUAL)
    for seed in seeds:
        verdict = check(case := draw(seed, builds, family))
        command = f"tests/random_campaign.py {seed} --family {case.family} --build {case.build}"
        assert not verdict.has_failed, f"{verdict.kind}: {verdict.detail}\n{case}\nRun {command}"
        counts.update([verdict.kind, *verdict.passes])
    return counts


@pytest.mark.parametrize("first", range(0, 8 * BATCH * SCALE, BATCH))
def test_compiled(first):
    counts = run(range(first, first + BATCH))
    assert counts["agrees"] > 0.7 * BATCH and counts[SEVERAL] > BATCH / 3, counts


@pytest.mark.parametrize(("family", "count"), [("loops", 120), ("arrays", 60), ("expressions", 60)])
def test_evaluated(family, count):
    assert run(range(count * SCALE), "none", family)["agrees"] > count * SCALE / 2


@pytest.mark.parametrize("theme", THEMES)
def test_one_mechanism(theme, load):
    count, share = (400 * SCALE, 2 / 3) if theme == "names" else (150 * SCALE, 1 / 2)
    agreed = 0
    for seed in range(count):
        kernel = load(source := random_themes.generate(theme, seed)).kernel
        function = evaluated(kernel)
        try:
            for n, m, rows in [(2, 7, 4), (3, 4, 4), (2, 1, 5), (1, 2, 4), (0, 3, 6), (2, 0, 4)]:
                if returns(kernel, *fields(2, (rows, 4)), n, m):
                    check_call(function, *fields(2, (rows, 4)), n, m)
            agreed += 1
        except tilery.CompileError as error:
            assert "a bug in the Tilery" not in str(error), source
        except Exception as error:
            error.add_note(source)
            raise
    assert agreed > count * share


def returns(function, *args):
    try:
        function(*args)
    except (ArithmeticError, AssertionError, LookupError, ValueError):
        return False
    return True


@pytest.mark.parametrize("build", [name for name, it in BUILDS.items() if it.launcher])
def test_under_sanitizers_and_on_aarch64(build):
    if not BUILDS[build].is_available:
        pytest.skip("its tools are not installed")
    first = 1000 * list(BUILDS).index(build)
    assert run(range(first, first + 3 * SCALE), build)[SEVERAL] > 0


@pytest.mark.skipif(not BUILDS["gcc-thread"].is_available, reason="needs gcc and setarch")
def test_a_thread_reads_only_its_own_part_of_a_brick():
    """With this seed, `v` has bricks of 4 x 6, which the threads' blocks cut through."""
    source = "def kernel(u, v, m, n):\n  for t in range(n): v[1:-1, 1:-1] -= v[2:, 2:]\n"
    how = {"layouts": ("bricks",), "isa": "generic", "caches": "256,8192", "threads": 5}
    how["schedule"] = (("row_cells", 128),)
    verdict = check(Case(100113, "arrays", source, (((73, 110), 3),), "gcc-thread", **how))
    assert verdict.kind == "agrees", verdict.detail


def test_a_narrowed_row_may_end_with_its_page(run_script):
    script = f"""
        import random, sys
        sys.path.append({str(ROOT / "tests")!r})
        import numpy as np, tilery
        from campaign.layouts import fenced

        @tilery.jit
        def narrow(wide, out):
            out[1:] = wide[1:] + wide[:-1]

        for n in range(2, 40):
            wide, out = np.arange(n), fenced(4 * n, random.Random(0)).view(np.int32)
            narrow(wide, out)
            assert list(out[1:]) == list(range(1, 2 * n - 2, 2))
    """
    run_script(script)


@pytest.mark.parametrize("read", ["u[1, 4:]", "u[1, :-4]"])
def test_a_row_that_is_only_read_may_reach_past_those_that_are_written(read):
    body = f"u[2, 2:-2] = v[0, 2:-2]; v[2, 2:-2] -= {read}"
    source = f"def kernel(u, v, m, n):\n  for t in range(n): {body}\n"
    verdict = check(Case(0, "arrays", source, (((3, 900), 5),), caches="1024,32768", threads=2))
    assert "overlapped time tiles" in verdict.passes, verdict


def test_integer_division_builds_without_optimisation():
    source = """#include "harness.h"
        int main(void) {
          int *a = ints(999), n = 999;
          #pragma scop
          for (int i = 0; i < n; i++) a[i] = a[i] % 100 + a[i] * 0.5;
          #pragma endscop
          SHOW(a, n, int);
        }"""
    verdict = check(Case(0, "c", source, (((1, 1), 1),), isa=isas()[-1]))
    assert verdict.kind == "agrees", verdict.detail


def test_the_templates_cover_the_subset():
    rows = re.findall(
        r"(?m)^\| `numpy`: (?!types|constants).*", (ROOT / "docs/subset.md").read_text()
    )
    names = set(re.findall(r"`(\w+)`", "".join(rows))) - {"numpy"}
    used = set(re.findall(r"\w+", Path(random_subset.__file__).read_text()))
    assert len(names) > 200 and not names - used


def test_a_failure_is_shrunk(monkeypatch):
    def fails_with_rolls(case):
        return Verdict("differs" if "np.roll(" in case.source and case.threads > 1 else "agrees")

    monkeypatch.setattr(shrink, "check", fails_with_rolls)
    cases = (replace(draw(seed, USUAL, "stencils"), threads=3) for seed in range(99))
    case = next(it for it in cases if "np.roll(" in it.source)
    small, _ = shrink.shrink(case, Verdict("differs"))
    assert re.fullmatch(r"    [^=]+= np.roll\(.*", small.source.split("steps):\n")[1]), small
    assert (small.threads, small.layouts, len(small.calls)) == (3, ("C",), 1)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_can_still_be_planted(name):
    path, right, _ = FAULTS[name]
    assert (ROOT / "crates" / path).read_text().count(right) == 1
