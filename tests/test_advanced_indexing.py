"""Subscripts with masks and with arrays of integers, against NumPy."""

import itertools
import re

import numpy as np
import pytest

import tilery
from oracle import assert_same, check, evaluated, fields, refusal, rough

OPPOSITE = np.array([0, 3, 4, 1, 2])


def has_loops(program):
    """Or indices that are computed during the run."""
    return re.search(r"\bt\d", program) is not None


def masked_updates(u, v, mask):
    u[mask] = 0
    u[~mask] = v[~mask]
    u[mask] += 2 * v[mask]
    v[v < 0] = -np.sqrt(np.abs(v[v < 0])) * u[v < 0]
    low = u < 1
    kept = u[low]
    u[...] = 7
    u[low] = np.where(kept > 0, kept, 0.5).astype(np.float32)
    v[np.where(u > 3)] = 1
    v[np.nonzero(mask)] *= u[np.nonzero(mask)]
    np.add.at(u, mask, 1)


@pytest.mark.parametrize("shape", [(6,), (4, 5), (1, 1), (0, 3), (2, 3, 2)])
def test_masked_updates(shape):
    u, v = fields(2, shape)
    for mask in (rough(shape, bool, seed=5), np.zeros(shape, bool)):
        check(masked_updates, u, v, mask)
        check(masked_updates, u.T, v.T.copy(), mask.T)
        check(masked_updates, u, u, mask)


def bounce_back(first, last, wall, steps):
    for _ in range(steps):
        first[:, wall] = first[OPPOSITE][:, wall]
        b = last[wall, :]
        b = b[:, [0, 3, 4, 1, 2]]
        last += 1
        last[wall, :] = b * np.array([1, 2, 3, 4, 5])
        for i in range(5):
            first[i, wall] += last[wall, OPPOSITE[i]]
        first[0, wall[:, 0]] = 3


def test_masks_beside_other_axes():
    arguments = rough((5, 6, 7)), rough((6, 7, 5)), rough((6, 7), bool), 3
    check(bounce_back, *arguments)
    check(tilery.jit(bounce_back), *arguments)


def test_masked_updates_are_stencils():
    program = tilery.jit(masked_updates)._program(*fields(2, (4, 5)), rough((4, 5), bool))
    assert not has_loops(program)
    check(tilery.jit(masked_updates), *fields(2, (14, 25)), rough((14, 25), bool, seed=5))


def test_reductions_of_selected_cells():
    def summary(u, mask):
        chosen = u[mask]
        positive = chosen[chosen > 0]
        return chosen.sum(), len(chosen), positive.size, chosen.mean(), chosen.max(), positive.sum()

    u = np.floor(rough((5, 6)))
    check(summary, u, rough((5, 6), bool, seed=2))
    check(tilery.jit(summary), u, rough((5, 6), bool, seed=2))
    assert check(summary, u, np.zeros((5, 6), bool)) is ValueError
    assert check(summary, u, np.ones((5, 5), bool)) is IndexError
    check(lambda f, mask: f[:, mask].sum(axis=1), np.floor(rough((3, 8))), rough(8, bool))


def test_selected_cells_with_an_ordinary_vector():
    def exchange(u, f, mask, values, record):
        for t in range(len(record)):
            u[mask] = values
            f[:, mask] += values * u[mask]
            record[t] = f[1, mask]
        return u[mask].argmax(), u[mask][:2].max()

    mask = rough((6, 7), bool)
    arguments = rough((6, 7)), rough((3, 6, 7)), mask, rough(mask.sum()), np.zeros((4, mask.sum()))
    check(exchange, *arguments)
    check(tilery.jit(exchange), *arguments)
    assert check(exchange, *arguments[:2], ~mask | mask, *arguments[3:]) is ValueError


def test_returning_selected_cells():
    @tilery.jit
    def select(f, mask):
        return 2 * f.T[mask.T], f[0, mask], np.where(mask)

    for mask in (rough((6, 7), bool, seed=1), np.zeros((6, 7), bool)):
        assert_same(select(rough((3, 6, 7)), mask), select.py_func(rough((3, 6, 7)), mask))


def through_a_changed_mask(u, mask):
    chosen = u[mask]
    mask[0] = True
    u[mask] = chosen


def through_a_mask_that_a_loop_changes(u, mask):
    chosen = u[mask]
    for _ in range(30):
        u[mask] = chosen
        mask[:] = mask[::-1]


def through_positions_that_a_branch_chooses(u, mask):
    rows, columns = np.nonzero(mask[:, None] & mask)
    if u[0] > 0:
        rows = columns
    return np.outer(u, u)[rows, columns].sum()


@pytest.mark.parametrize(
    "function",
    [
        lambda u, mask: u[None][:, mask],
        lambda u, mask: u[mask][::-1].cumsum().sum(),
        lambda u, mask: (u[mask] + u[~mask]).sum(),
        lambda u, mask: u[np.where(mask)[0][:2]].sum(),
        through_a_changed_mask,
        through_a_mask_that_a_loop_changes,
        through_positions_that_a_branch_chooses,
    ],
)
def test_positions_among_selected_cells_are_refused(function):
    message = refusal(function, rough(6), np.array([True, False] * 3))
    assert "mask" in message or "data decide" in message


K, J = np.array([2, 0, -1, 2]), np.array([[1], [-3], [1]], np.int32)
KEYS = [
    np.s_[K],
    np.s_[:, K],
    np.s_[K, K],
    np.s_[J, K],
    np.s_[K, :, K],
    np.s_[..., J],
    np.s_[1, :, K],
    np.s_[:, 1, K],
    np.s_[None, K, 1:, None],
    np.s_[K, ..., K],
    np.s_[:, K, ..., K],
    np.s_[K[:0]],
    np.s_[[0, 2], ::-1],
    np.s_[[], 1],
    np.s_[np.array(1)],
    np.s_[K, J, K],
    np.s_[K + 1],
    np.s_[K - 3],
    np.s_[K, K[1:]],
    np.s_[K * 0.5],
    np.s_[K, K, K, K],
    np.s_[K.astype(np.uint8) % 3],
    np.s_[(0, 1), 2],
    np.s_[np.arange(40) % 3, :, 0],
    np.s_[np.array(1), np.array(0), 2],
    np.s_[range(2)],
]


@pytest.mark.parametrize("shape", [(3, 4, 5), (3, 40, 35)])
def test_reads_and_writes(shape):
    def write(u, key, values):
        u[key] = values

    def add(u, key, values):
        u[key] += values

    u = rough(shape)
    for key in KEYS:
        failed = check(lambda u, key: u[key] * 2, u, key)
        values = 1.5 if failed else rough(u[key].shape, seed=1)
        for update in (write, add, lambda u, key, values: np.add.at(u, key, values)):
            check(update, u, key, values)


def test_an_index_array_that_its_own_write_changes():
    def permute(a):
        a[a] = a[::-1]

    check(permute, np.random.default_rng(0).permutation(50))


def test_sources_and_receivers():
    def survey(u, source, sx, sy, rx, ry, record):
        for t in range(len(record)):
            u[1:-1] += 0.25 * (u[2:] - u[:-2])
            u[sx, sy] += source[t]
            np.add.at(u, (sx, sy), source[t, 0])
            record[t] = u[rx, ry]

    sx, sy, rx = np.array([3, 9, 3]), np.array([5, -1, 5]), np.arange(0, 40, 4)
    run = tilery.jit(survey)
    for shift in (0, 1):
        check(run, rough((40, 50)), rough((6, 3)), sx + shift, sy, rx, rx + 1, np.zeros((6, 10)))
    assert run._variants == 1


def test_a_bad_index_stops_its_statement_before_any_write():
    @tilery.jit
    def scatter(u, at):
        u[0] = 5
        u[at] = 1

    u = np.zeros(50)
    with pytest.raises(IndexError, match="index 50 is out of bounds for axis 0 with size 50"):
        scatter(u, np.array([1, 2, 50]))
    assert u.tolist() == [5] + [0] * 49


def neighbours(u, k):
    i = np.arange(len(u))
    return u[(i + k) % len(u)] + u[i - 1] + u[i // 2] + u[::-1][(i - k) % len(u)]


def test_formulas_become_slices():
    for length, shift in itertools.product([0, 1, 2, 7, 50], [0, 1, 3, 60]):
        check(neighbours, rough(length), shift)
    assert not has_loops(tilery.jit(neighbours)._program(rough(50), 1))
    check(tilery.jit(neighbours), rough((50, 3)), 1)

    def shift_both(u, out):
        i, j = np.arange(u.shape[0]), np.arange(u.shape[1])
        out[np.ix_(i - 1, j)] = u[np.ix_((i + 1) % len(i), (j - 2) % len(j))]
        out[i // 2, 0] = u[i, 1]

    check(shift_both, *fields(2, (41, 9)))
    assert check(lambda u: u[np.arange(len(u)) + 1], rough(40)) is IndexError


def test_rolling_under_resampling():
    def resample(f):
        i = np.arange(len(f))
        g = f[np.arange(2 * len(f)) // 2]
        return g[2 * i] + g[2 * i + 1]

    f = rough(77)
    np.testing.assert_array_equal(tilery.jit(resample)(f), 2 * f)


def test_lists_of_directions():
    def inflow(f):
        cx = np.array([0, 1, 0, -1, 0])
        right, left = np.arange(5)[cx > 0], np.where(cx < 0)[0]
        f[right, 0, :] = f[left, 1, :] + f[[0, 2, 4], 0].sum(axis=0)
        f[[1, 2]] = f[2:0:-1]

    check(inflow, rough((5, 6, 7)))
    assert not has_loops(tilery.jit(inflow)._program(rough((5, 6, 7))))


def test_take():
    run = evaluated(lambda a, at, axis, mode: np.take(a, at, axis, mode=mode))
    for at, axis, mode in itertools.product([K, J + 4, 2], [None, 1], ["raise", "wrap", "clip"]):
        check(run, rough((3, 4)), at, axis, mode)


def test_neighbours_of_selected_cells():
    def bounce(u, f, wall):
        i, j = np.where(wall)
        u[i, j] = u[i - 1, (j + 1) % u.shape[1]] + i
        f[:, i // 2, j] += u[i, j]

    for wall in (rough((6, 7), bool), np.zeros((6, 7), bool)):
        check(bounce, rough((6, 7)), rough((3, 6, 7)), wall)
    check(tilery.jit(bounce), rough((6, 7)), rough((3, 6, 7)), rough((6, 7), bool))


@pytest.mark.parametrize("size", [0, 1, 2, 3, 40, 41])
def test_a_vector_of_indices_is_patched_only_where_the_write_runs(size):
    def pick(u, flag, steps):
        sure, maybe, later = np.arange(len(u)), np.arange(len(u)), np.empty(len(u), int)
        sure[1:] = np.maximum(sure[:-1] - 1, 0)
        if flag[0]:
            maybe[:1] = -1
        later[:] = 0
        for _ in range(steps):
            later[:1] = -1
            u = u[later]
            later[1:] = sure[1:]
        for step in range(steps):
            # The first iteration is traced more than once.
            sure[1:] = np.minimum(sure[1:] + 1, len(u) - 1)
            u = u[sure] if step == 0 else u + 1
        return u[sure], u[maybe], u[np.roll(sure, 2)[::-1]]

    for flag, steps in (True, 0), (False, 1), (True, 3):
        check(pick, rough(size), np.array([flag]), steps)
