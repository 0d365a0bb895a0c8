"""Random parametric schedules in isl's text: fused, shifted, skewed, scaled and tiled nests."""

import itertools

PARAMS = "[n, m] -> "


def affine(rng, names, most=2):
    chosen = rng.sample(names, min(len(names), rng.randint(1, most)))
    terms = [f"{rng.choice([1, 1, 1, -1, -1, 2])} * {name}" for name in chosen]
    return f"({' + '.join(terms)} + {rng.choice([0, 0, 0, 1, -1, 2, 3])})"


def domain(rng, dims):
    tests = []
    for depth, dim in enumerate(dims):
        low = rng.choice([*dims[:depth], "0", "0", "1", "1"])
        high = rng.choice([*dims[:depth], "n", "n", "m", "n - 1", "9"])
        is_pinned = rng.random() < 0.08
        tests.append(f"{dim} = {high}" if is_pinned else f"{low} <= {dim} <= {high}")
    extras = [
        f"{affine(rng, [*dims, 'n'])} mod {rng.choice([2, 3, 4, 6])} = 0",
        f"{affine(rng, [*dims, 'n', 'm'], 3)} >= 0",
        f"{affine(rng, [*dims, 'n'])} >= 3 or {affine(rng, dims)} = 0",
        f"exists e : {rng.choice([3, 4, 8])}e <= {affine(rng, dims)} <= 1 + 4e and e >= 0",
        "true",
    ]
    tests += rng.choices(extras, weights=[20, 10, 7, 5, 58])
    return " and ".join(f"({test})" for test in tests)


def dates(rng, all_dims):
    """For each statement, values of one length."""
    rank, rows = max(map(len, all_dims)), []
    for dims in all_dims:
        order = rng.sample(dims, len(dims)) if rng.random() < 0.25 else dims
        shifted = [f"({dim} + {rng.choice([0, 0, 1, 2])})" for dim in order]
        rows.append(shifted + rng.choices(["0", "n"], k=rank - len(dims)))
    skew, size = rng.choice([0, 0, 1, 2]), rng.choice([2, 4, 5])

    def skewed(row):
        return [row[0], *(f"({value} + {skew} * {row[0]})" for value in row[1:])]

    transforms = [
        list,
        list,
        lambda row: [" + ".join(skewed(row)[:2]), *skewed(row)[1:]],
        lambda row: [f"{rng.choice([1, 2, 2, 3])} * {x} + {rng.randint(0, 1)}" for x in row],
        lambda row: [f"floor({x} / {size})" for x in skewed(row)] + skewed(row),
        lambda row: (
            [f"{size} * floor({x} / {size})" for x in row] + [f"{x} mod {size}" for x in row]
        ),
    ]
    return list(map(rng.choice(transforms), rows))


def union(entries):
    return f"{{ {'; '.join(entries)} }}"


def schedule(rng):
    all_dims = [list("ijk"[: rng.choice([1, 2, 2, 2, 3])]) for _ in range(rng.randint(1, 4))]
    tuples = [f"S{number}[{', '.join(dims)}]" for number, dims in enumerate(all_dims)]
    domains, rows = [domain(rng, dims) for dims in all_dims], dates(rng, all_dims)
    length = len(rows[0])
    option = rng.choice(["", "", "atomic[x]", "separate[x]", f"separate[x] : x >= {length - 1}"])
    context = rng.choice(["", "n >= 1 and m >= 1", "n >= 4 and m >= n"])
    if rng.random() < 0.5:
        maps = [
            f"{tuples[at]} -> [{', '.join(row)}, {at}] : {domains[at]}"
            for at, row in enumerate(rows)
        ]
        options = [f"[{', '.join('*' * (length + 1))}] -> {option}"] if option else []
        return "".join(f"{PARAMS}{union(own)}\n" for own in (maps, [f": {context}"], options))
    sets = union(f"{own} : {tests}" for own, tests in zip(tuples, domains, strict=True))
    nodes = [f'domain: "{PARAMS}{sets}"', f'context: "{PARAMS}{{ [] : {context} }}"']
    for first, end in itertools.pairwise(rng.choice([[0, length], range(length + 1)])):
        members = (
            union(f"{own} -> [{row[at]}]" for own, row in zip(tuples, rows, strict=True))
            for at in range(first, end)
        )
        nodes.append(f'schedule: "{PARAMS}[{", ".join(members)}]", options: "{{ {option} }}"')
    filters = ", ".join(f'{{ filter: "{{ {own} }}" }}' for own in tuples)
    nodes.append(f"sequence: [ {filters} ]")
    return "{ " + ", child: { ".join(nodes) + " }" * len(nodes)


def wide(rng):
    """A small triangle, cut by a plane whose coefficients do not fit in 64 bits."""
    i, j, n, constant = ((rng.randint(-9, 9) << 70) + rng.randint(-9, 9) for _ in range(4))
    tests = f"0 <= i <= j <= m and {i} * i + {j} * j + {n} * n + {constant} >= 0"
    return f"{PARAMS}{{ S[i, j] -> [i + j, j] : {tests} }}\n{{ : }}\n{{ }}\n"
