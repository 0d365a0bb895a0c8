"""`tune`, and the `explain`, `tune` and `bench` commands. Any schedule may win."""

import math
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tilery

SMOOTH = """
import numpy as np
import tilery

@tilery.jit(threads=1)
def smooth(u, steps):
    for _ in range(steps):
        u[1:-1] = 0.5 * (u[:-2] + u[2:])
"""


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TILERY_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def rough(*shape):
    return np.random.default_rng(0).random(shape)


def is_tuned(function, *args):
    return "tuned:" in str(function.explain(*args))


def test_tuning_leaves_no_trace_in_the_arguments(capfd):
    def advance(state, left, right, steps):
        for _ in range(steps):
            state.u[1:-1] = 0.5 * (state.u[:-2] + state.u[2:])
        left += right
        state.calls += 1
        print("done")
        return left * 2

    u, shared = np.asfortranarray(rough(200, 300))[::-1], rough(1000)
    u[7, 7] = np.nan
    state, before = SimpleNamespace(u=u, calls=0), (u.copy(), shared.copy())
    arguments = (state, shared[2::2], shared[:-2:2], 20)
    tuning = tilery.jit(advance).tune(*arguments, seconds=math.inf, schedules=2, remember=False)
    np.testing.assert_array_equal(u, before[0])
    np.testing.assert_array_equal(shared, before[1])
    assert state.u is u and state.calls == 0
    assert capfd.readouterr() == ("", "")
    first, second = tuning.trials
    assert (first.depth, first.scratch_bytes, first.row_cells, first.rows) == (None,) * 4
    assert first.seconds > 0 and second.problem in (None, "too slow")
    assert tuning.speedup >= 1 and not tuning.saved


def test_the_copies_overlap_as_the_arguments_do():
    def check(a, b):
        a[1] = 7
        if b[0] != 7 or b[2] != 3:
            raise ValueError("they do not overlap")

    u = np.arange(5.0)
    assert len(tilery.jit(check).tune(u[:-1], u[1:]).trials) == 1
    assert u[1] == 1
    with pytest.raises(ValueError, match="do not overlap"):
        tilery.jit(check).tune(u[:-1], u[1:].copy())


def test_the_winner_is_remembered_for_that_size(load, run_script, cache):
    smooth, u = load(SMOOTH).smooth, rough(50_000)
    smooth(u, 30)
    assert not is_tuned(smooth, u, 30)
    tuning = smooth.tune(u, 30, seconds=math.inf, schedules=3)
    assert tuning.saved and len(tuning.trials) == 3
    assert is_tuned(smooth, u, 30) and is_tuned(smooth, rough(60_000), 999)
    assert not is_tuned(smooth, rough(500_000), 30)
    assert not is_tuned(tilery.jit(smooth, threads=2), u, 30)
    assert not is_tuned(tilery.jit(smooth, threads=1, fastmath=True), u, 30)

    expected, kernels = u.copy(), set(cache.glob("*/*.so"))
    smooth.py_func(expected, 37)
    smooth(u, 37)
    np.testing.assert_array_equal(u, expected)
    assert set(cache.glob("*/*.so")) == kernels

    moved = "\n\n" + SMOOTH + "print('tuned:' in str(smooth.explain(np.zeros(50_000), 30)))"
    assert run_script(moved) == "True\n"
    (note,) = cache.glob("*/*.note")
    note.write_text(note.read_text().replace("50000", "50001"))
    assert not is_tuned(load(SMOOTH).smooth, u, 30)


def test_limits(load):
    smooth, u = load(SMOOTH).smooth, rough(50_000)
    for wrong in ({"seconds": 0}, {"seconds": math.nan}, {"schedules": 0}, {"schedules": -1}):
        with pytest.raises(ValueError, match="must be"):
            smooth.tune(u, 30, **wrong)
    with pytest.raises(RuntimeError, match="fewer steps"):
        smooth.tune(u, 10**12, seconds=0.1)


def test_ctrl_c_ends_the_search(run_script):
    script = """
import os, signal, threading

signal.signal(signal.SIGINT, signal.default_int_handler)
u = np.arange(50_000.0) ** 2
smooth(u.copy(), 30)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    smooth.tune(u, 10**12, seconds=1000)
except KeyboardInterrupt:
    print(u[3], "tuned:" in str(smooth.explain(u, 30)))
"""
    assert run_script(SMOOTH + script) == "9.0 False\n"


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.py").write_text(SMOOTH)
    np.save("u.npy", rough(50_000))

    def command(name, *arguments, status=0):
        line = [sys.executable, "-m", "tilery", name, "k.py:smooth", "steps=30", *arguments]
        done = subprocess.run(line, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return command


def test_the_command_explains_types_and_tunes_for_python(command, load):
    assert "a time-tiled loop of 30 steps" in command("explain", "u=f32[10000000]")
    assert command("explain", "u=@u.npy", "-o", "k.html") == ""
    assert Path("k.html").read_text("utf-8").startswith("<!DOCTYPE html>")
    assert "Choose another file" in command("explain", "u=@u.npy", "-o", "k.py", status=1)
    assert "seconds must be" in command("tune", "u=@u.npy", "--seconds", "0", status=1)

    assert "2 schedules" in command("tune", "u=@u.npy", "--schedules", "2", "--seconds", "inf")
    assert "tuned:" in command("explain", "u=@u.npy")
    assert is_tuned(load(SMOOTH).smooth, rough(50_000), 30)


def test_bench_shows_every_roof(command):
    text = command("bench", "u=@u.npy", "--seconds", "0.01")
    assert "3 Mflop" in text and "is the lower roof" in text
    for roof in ("level 2 cache", "memory", "at this size", "f64 without FMA"):
        assert re.search(rf"{roof}.* [1-9][\d.]* \w?(B|flop)/s +\|[# ]{{30}}\| +\d+%", text), text
