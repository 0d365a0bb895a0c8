"""Faults that other stencil tools have shipped, each as a small case.

`test_calls.py` has the aliased, short, read-only and oddly named arguments, and `test_process.py`
has Ctrl-C and `fork`.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilery
from oracle import check, rough
from tilery import fd


def test_a_stencil_wider_than_the_array():
    seven = tilery.jit(lambda a: sum(np.roll(a, k) for k in range(-3, 4)))
    assert seven(np.array([1, 2])).tolist() == [11, 10]


def test_a_vector_tail_stays_inside():
    @tilery.jit
    def add(f, g):
        g[1:] = f[:-1] + f[1:]

    for size in range(34):
        check(add, rough(size), rough(size + 40, seed=1)[20 : 20 + size])


@tilery.jit
def add_one(a):
    a += 1


def test_cells_more_than_four_gigabytes_apart():
    # Only the pages that are touched take memory.
    corners = np.zeros((1700,) * 3, np.uint8)[::1699, ::1699]
    add_one(corners)
    assert (corners == 1).all()


@pytest.mark.skipif("TILERY_LONG_TESTS" not in os.environ, reason="it needs 2.2 GB")
def test_more_cells_than_32_bits_count():
    a = np.zeros((1300,) * 3, np.uint8)
    add_one(a)
    add_one(a.reshape(-1))
    assert (a.min(), a.max(), a[-1, -1, -1]) == (2, 2, 2)


def test_the_output_is_the_input():
    @tilery.jit
    def average(a, b):
        b[1:-1] = (a[:-2] + a[2:]) / 2

    a = np.array([0.0, 0, 4, 0, 0])
    average(a, a)
    assert a.tolist() == [0, 2, 0, 2, 0]


def test_a_shift_in_place():
    @tilery.jit
    def shift(a):
        a[1:] = a[:-1]

    shift(a := np.arange(1, 6))
    assert a.tolist() == [1, 1, 2, 3, 4]


def test_fusion_waits_for_what_it_reads():
    @tilery.jit
    def differences(c, r):
        c[:] = np.arange(len(c))
        r[1:] = c[1:] - c[:-1]

    differences(np.zeros(100_001), r := np.ones(100_001))
    assert (r == 1).all()


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("caches", ["256,1024", "32768,1048576"])
def test_a_ring_comes_round(threads, caches, monkeypatch):
    def turn(a, steps):
        for _ in range(steps):
            a[:] = np.roll(a, 1)

    monkeypatch.setenv("TILERY_CACHE_BYTES", caches)
    for size in (28, 2801):
        tilery.jit(turn, threads=threads)(a := rough(size), size)
        assert (a == rough(size)).all()


def test_resampling_up_and_down():
    @tilery.jit
    def by_element(f, g, h):
        for i in range(len(g)):
            g[i] = f[i // 2]
        for i in range(len(h)):
            h[i] = g[2 * i] + g[2 * i + 1]

    @tilery.jit
    def by_slice(f, g, h):
        g[::2] = g[1::2] = f
        h[:] = g[::2] + g[1::2]

    for run in (by_element, by_slice):
        run(f := rough(5003), np.zeros(10_006), h := np.zeros(5003))
        assert (h == 2 * f).all()


def test_the_last_snapshot_is_kept():
    @tilery.jit
    def save(u, out, every):
        for t in range(4 * every + 1):
            if t % every == 0:
                out[t // every] = u
            u += 1

    for every in (1, 2, 10):
        save(np.zeros((40, 50)), out := np.full((5, 40, 50), -1.0), every)
        assert (every * np.arange(5) == out.T).all()


def test_weights_are_not_cut_short():
    second = tilery.jit(lambda u: fd.derivative(u, order=2, accuracy=8))
    assert np.abs(second(np.ones(30))).max() < 1e-14


def test_weights_of_high_order():
    assert fd.weights(1, range(17))[0] == pytest.approx(-3.380729, abs=1e-6)


def test_division_of_integers_gives_a_float():
    @tilery.jit
    def halve(a, one):
        a[0], a[1] = 1 / 2, one / 2

    halve(a := np.zeros(2), 1)
    assert a.tolist() == [0.5, 0.5]


def test_a_literal_does_not_widen():
    assert tilery.jit(lambda a: 0.5 * a)(rough(3, np.float32)).dtype == np.float32


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_the_maximum_of_negative_numbers(dtype):
    assert tilery.jit(lambda a: a.max())(np.array([-5, -2, -9], dtype)) == -2


def test_fortran_order_is_written_in_place():
    add_one(a := np.zeros((5, 7), order="F"))
    assert (a == 1).all()


def test_a_changed_helper_is_seen(load):
    module = load("""
        def helper(x): return 2 * x
        def other(x): return 3 * x
        def f(a): return helper(a)
    """)
    run, a = tilery.jit(module.f), rough(5)
    assert (run(a) == 2 * a).all()
    module.helper = module.other
    assert (run(a) == 3 * a).all()


def test_processes_compile_into_one_empty_cache(run_script, tmp_path):
    script = """
        import os, numpy as np, tilery

        @tilery.jit
        def double(a):
            return 2 * a

        children = []
        for _ in range(8):
            if (child := os.fork()) == 0:
                os._exit(int(double(np.ones(3)).sum()))
            children.append(child)
        print(*(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children))
    """
    variables = {"TILERY_CACHE_DIR": str(tmp_path / "cache"), "OPENBLAS_NUM_THREADS": "1"}
    assert run_script(script, **variables).split() == ["6"] * 8


def test_fast_math_leaves_subnormals_alone_afterwards():
    tilery.jit(lambda a: a * 0.5 + a, fastmath=True, threads=2)(rough(1_000_000))
    assert (np.array([5e-324]) * 1).view(np.int64) == 1


def test_a_quotient_stays_a_quotient():
    check(tilery.jit(lambda a, b, h: ((a + b) / h, h / (a + b))), rough(99), rough(99, seed=1), 0.3)


def test_quotients_in_indices():
    @tilery.jit
    def pick(a, out):
        for i in range(len(out)):
            out[i] = a[i + (i // 4 * 4 - 1)] + a[(i - (i + 2)) // 8 % 8] + a[i % 2]

    check(pick, rough(40), rough(20))


def test_threads_keep_their_own_exceptions():
    @tilery.jit(threads=2)
    def count_down(u):
        while u.max() > 0.5:
            u -= 1
        if u[0] < 0:
            raise ValueError(f"{len(u)} cells")
        return len(u)

    def outcome(n):
        try:
            return count_down(np.full(50_000 + n, 20 + 0.75 * (n % 2)))
        except ValueError as error:
            return str(error)

    with ThreadPoolExecutor(6) as pool:
        outcomes = list(pool.map(outcome, range(24)))
    assert outcomes == [f"{50_000 + n} cells" if n % 2 else 50_000 + n for n in range(24)]


def test_ctrl_c_stops_a_loop_with_no_end(run_script):
    script = """
        import os, signal, threading, time, numpy as np, tilery

        @tilery.jit
        def count(u, limit):
            while u[0] != limit:
                u += 1

        def interrupt():
            global sent
            sent = time.monotonic()
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        count(u := np.zeros(100_000), 2.0)
        threading.Timer(0.2, interrupt).start()
        try:
            count(u, -1.0)
        except KeyboardInterrupt:
            print(time.monotonic() - sent < 2, u[0] > 2, (u == u[0]).all())
    """
    assert run_script(script) == "True True True\n"
