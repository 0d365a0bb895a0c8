"""The statements of `random_themes`. A bar separates choices, and repeats are weights.

`A`, `B` and `C` stand for three of the arrays `a` to `d`.
"""

from typing import NamedTuple


class Theme(NamedTuple):
    start: str
    statements: str
    conditions: str
    results: str


THEMES = {}
THEMES["names"] = Theme(
    start="edge, pair, x, k = a[:2] + 1, (c, b), b[1, 1], 0",
    statements="""
        {A}, {B} = {B}, {A} | {A}, {B} = {B}, {A} | {A}, {B} = {B}, {A} | {A}, {B} = {B}, {A}
        {A}, {B} = {B}, {A} | {A}, {B}, {C} = {B}, {C}, {A} | {A}, {B}, {C} = {B}, {C}, {A}
        {A} = {B} | {A} = {B} | {A} = {B} | {A} = {B} | {A} = {A} * 0.5 + {B}
        {A} = {C} * 0.5 + {B} | {A} = {A} * 0.5 + {B} | {A} = {C} * 0.5 + {B}
        {A} = {B} if {condition} else {C} | {A}[:2] += {B}[1:3] | edge = {A}[:2] | x = {A}[0, 0]
        x = x + {A}[0, 0] | k = t | k += 1 | {A} = {B}.copy() | {A} += {B} | pair = {A}, {B}
        {A}, {B} = pair
    """,
    conditions="k < 2 | x > 0",
    results="a | b | c | d | edge | pair | x | k",
)
THEMES["counters"] = Theme(
    start="""
        k, j, x, y, on = 0, n, 0.0, 0.25, True
        i = -1
    """,
    statements="""
        k += 1 | k += 2 | k -= j | j += k | j = k | j = t | k = t * 2 | k = n - k | k, j = j, k
        j = (j + 1) % 3 | k = -k | k = 0 | k = min(k, 3) | j = max(j - 1, 0) | k += t | k += n
        j //= 2 | x += y | y *= 0.5 | x = t * y | x, y = y, x | x = 0.0 | on = not on
        on = bool({condition}) | on = False | k += on | a[k % 4, 0] += 1 | b[j % 4] += x
        a[0, 0] = k | b[1:] += j | t += 1 | t = t - 1 + 1 | for i in range(k % 4): j += i
        for i in range(t, n): k += 1 | for i in range(n, t, -2): b[0] += i | k += i | n += 1
        n -= 1 | m -= 1 | print(t, k, j)
    """,
    conditions="""
        k > 2 | k == j | k % 2 | j % 3 == 1 | x > 0.5 | on | not on | k == t | i > 0 | k < n
    """,
    results="k | j | x | y | on | i | n | m",
)
THEMES["stand-ins"] = Theme(
    start="""
        z = a + 1j * b
        p, q, r, w = (a + 3).ravel(), b * 3, a[0] + 1, a - 1
    """,
    statements="""
        p = {A}.ravel() | p = {A}.reshape(-1) | p = {A}.T.ravel() | p = {A}.flatten()
        p = {A}[:, ::-1].reshape(-1) | p = q.ravel() | q = p.reshape(-1, 4)
        q = {A}.reshape(-1, 4) | q = {A}.T.reshape(-1, 4) | p[1] += 1 | p *= 0.5 | q[0] = 1
        q += {A} | {A}[0] += p[:4] | {A} += q | {A}[1, 1] += 1 | {A}, {B} = {B}, {A} | {A} = {B}
        {A} = q | {A} = {B} + 1 | q = {A} | r = np.diagonal({A})[:4] | r = np.diag({A})
        r = p[2:6] | r = q[1] | {A}[0] += r | r = {A}[1] | r = z.real[0] | w = z.real | w = z.imag
        w += 1 | z += w | z *= 2 | z.imag[1:] += w[:-1] | z.real = {A} | {A} += w | w = w + 1
        z = z + 1 | w = np.broadcast_to(r, a.shape) | w = np.asarray({A})
        w = np.ascontiguousarray(q) | w = {A}.real | w = {A}.conj()
        w = {A}.astype(float, copy=False) | p, r = p + 0, r + 0
    """,
    conditions="p[1] > 0 | w[0, 0] > 0",
    results="p + 0 | q + 0 | r + 0 | w + 0 | c | d | z | p | q",
)
THEMES["masks"] = Theme(
    start="""
        hot, cold = a > 0, b < 0
        s, same = a[hot], hot
        i, j = np.nonzero(hot)
        x = a[0, 0]
    """,
    statements="""
        s = {A}[hot] | s = {A}[same] | s = s + 1 | s += 1 | s *= {A}[hot] | {A}[hot] = s
        {A}[same] += s | {A}[hot] = {B}[hot] | {A}[cold] = 0 | {A}[{A} > 1] -= 1
        {A}[{B} > 0] = {C}[{B} > 0] | hot[0] = cold[0] | hot[:] = {A} > 1 | hot = {A} > 1
        hot, cold = cold, hot | hot &= cold | hot = ~hot | same = hot | same = hot.copy()
        hot[hot] = cold[hot] | same[1, 1] = True | hot[:] = hot[::-1] | i, j = np.where(hot)
        i, j = np.nonzero({A} > 0) | {A}[i, j] += 1 | {A}[i, j] = {B}[i - 1, j] | {A}[i, j] = s
        s = {A}[i, j] | i = i - 1 | i -= 1 | {A}[j, i] = {A}[i, j] | i, j = j, i
        x = np.floor(s).sum() | x = x + len(s) | x = x + i.sum() | x = x + hot.sum()
        for v in s: x = x * 0.5 + v | for v in {A}[hot]: {A}[1] += v | {A}[0] += x | {A} -= 1
        {A}, {B} = {B}, {A} | s[s > 0] = 0 | s[:] = 2 | {A}[1:][hot[1:]] = {A}[:-1][hot[1:]]
    """,
    conditions="hot.any() | hot[0, 0] | len(s) > 5 | x > 0",
    results="c | d | hot | same | s | x | i | j",
)
THEMES["containers"] = Theme(
    start="""
        box, row = Box(c, 0, 0.5), [c, d, a + 1]
        other, twin, named = Box(d, 1, 0.25), row, dict(u=c, k=0)
        k = 0
        def bump():
            nonlocal k, c
            k += 1
            c = c + k
        def peek(): return c[0] + k
        def tick(it):
            it.k += 1
            return it.k
        def turn(it): it[0], it[1] = it[1], it[0]
    """,
    statements="""
        box.u = {A} | {A} = box.u | box.u += 1 | box.u = box.u + 1 | box.k += 1 | box.x += 0.5
        other.k = box.k | box, other = other, box | other = box | box = Box({A}, t, box.x)
        box.u, other.u = other.u, box.u | other = copy.copy(box) | k = tick(box)
        k += tick(other) * box.k | box.k += tick(box) | row[0] = {A} | row[1] += 1
        row[0], row[2] = row[2], row[0] | row.reverse() | row.append(row.pop(0))
        row = row[1:] + row[:1] | twin = row | twin = row.copy() | twin[0] = twin[1] + 1
        {A} = row[t % 3] | row[t % 3] += 1 | row[t % 2] = {A} | {A} += twin[0] | turn(row)
        row[:] = row[::-1] | row = [it + 1 for it in row] | for it in row: it += 1
        named['u'] = {A} | named['k'] += 1 | named['u'] += box.u | named.update(k=t)
        k = named['k'] | named = dict(named, u={A}) | bump() | {A}[0] += peek() | {A}[1] += k
        k += 1 | {A}, {B} = {B}, {A}
    """,
    conditions="""
        box.k > 1 | tick(box) > 2 | k > 1 | box is other | row[0][0, 0] > 0 | named['k'] == 2
        row is twin | box.u is c
    """,
    results="""
        c | d | k | box.u | box.k | box.x | other.u | other.k | row[0] | twin[1] | named['u']
        named['k']
    """,
)
THEMES["views"] = Theme(
    start="""
        r, s, w, k = c[0], d[:, 1][:4], c[1:3], 0
        x = a[0, 0]
    """,
    statements="""
        r = {A}[t % 4] | r = {A}[k % 4] | r = {A}[1] | s = {A}[:4, 2] | s = {A}.T[1, :4]
        r = r[::-1] | r, s = s, r | s = r | r = w[0] | w = {A}[1:3] | w = {A}[k % 3 : k % 3 + 2]
        w = w[::-1] | {A} = {B}[::-1] | {A} = {A}[:, ::-1] | {A}, {B} = {B}, {A} | r = r + s
        r = r.copy() | r += s | r[1:] = s[:-1] | s[:] = r[::-1] | w += r | w[:] = {A}[2:4]
        {A} += r | {A}[1:] -= {B}[:-1] | r[:], s[:] = s, r | r[0], s[1] = s[1], r[0]
        {A}[0], {B}[1] = {B}[1], {A}[0] | np.add(r, s[::-1], out=r) | r[:] = np.roll(s, t)
        r[:] = np.cumsum(s) | x = r[1] | s += x | r -= r[0] | k += 1 | k = int(r[0] > 0)
        for r in {A}: r += s | for x in r: s[1:] += x | for r, s in zip({A}, {B}[1:]): s += r
        r[n:] += 1 | s[: t - 2] = r[: t - 2] | r[-t:] = 0 | s[k::-1] += 1 | r[k : n] *= 2
    """,
    conditions="r[0] > 0 | k > 1 | x > s[1]",
    results="c | d | r | s | w | x | k",
)
THEMES["indices"] = Theme(
    start="""
        at, to, table = np.arange(4), np.array([1, 0, 3, 2]), np.array([1, -1])
        part, k = at[1:], 0
        line, long = np.linspace(0, 1, 40) * a[0, 0], np.arange(40)
        tail = long[20:]
    """,
    statements="""
        at[0] = 2 | at[t % 4] = 0 | at += 1; at %= 4 | at = (at + 1) % 4 | at = at[::-1]
        at, to = to, at | to = at | to = at.copy() | to = to[at] | at[to] = at | part = to[1:]
        part[:] = 1 | part[0] = k % 4 | table *= -1 | table[0] = t | table = table[::-1]
        table = at[:2] | k = int(at[1]) | k += int(table[0]) | at[1] = int({A}[0, 0] > 0)
        np.negative(table, out=table) | at.fill(1) | np.add.at(table, [0, 0], 1)
        {A}[:, at] = {B} | {A}[:, to] += 1 | {A}[:] = {A}[:, at] | {A}[at, to] -= {B}[to, at]
        {A}[0, part] += 1 | {A}[:] = np.roll({B}, table[0], 1) | {A}[at[1]] += 1
        {A}[: to[0]] *= 2 | for e in table: {A}[:] = np.roll({A}, e, 0) + 1
        for e in at: at[3] = e // 2 | for e in range(to[1]): k += 1 | np.add.at({A}[0], at, 1)
        long[-1] = 0 | long[:] = long[::-1] | long = np.roll(long, 1) | tail[:] = 3
        tail -= 1; tail %= 40 | tail = long[:20] | long = long[long] | long[long > 30] = 1
        line[:] = line[long] + 1 | line[long] += line | line[tail] = line[:20] | long = long // 2
        long[k % 40] = 7
    """,
    conditions="at[0] > 0 | table[0] == 1 | long[-1] > 5 | k > 1",
    results="c | d | at | to | table | part | k | line | long | line[long] | c[:, at]",
)
THEMES["histories"] = Theme(
    start="""
        xs, frames, ks, k, x = [], [a + 0], [0], 0, a[0, 0]
        also = xs
        last = a + 2
    """,
    statements="""
        xs.append({A}[0, 0]) | also.append(x) | xs.append(x) | xs += [x] | xs.extend([x, x + 1])
        frames.append({A}.copy()) | frames.append({A} + 1) | frames.append(c)
        frames.append(frames[-1] + {A}) | frames.append(last) | ks.append(t) | ks.append(k)
        ks.append(len(ks)) | ks.append(ks[-1] + 1) | last = frames[-1] | last = frames[0]
        last = last + 1 | last += 1 | frames[-1][0] += 1 | frames[0] += 1 | {A} += frames[-1]
        {A} += last | c = frames[-1] | c = c + 1 | c += 1 | {A}, {B} = {B}, {A} | k = len(xs)
        k += ks[-1] | k = ks[t // 2] | x = xs[-1] | x = x + 1 | x = x + len(frames) | xs = []
        xs.clear() | ks.pop() | ks[-1] += 1 | ks = ks + [t] | x = np.max(xs) | k += sum(ks)
        for e in ks: k += e
    """,
    conditions="xs | not xs | len(frames) > 2 | ks[-1] > 1 | t in ks | x > 0",
    results="""
        c | d | xs | also | frames | ks | k | x | last | len(xs) | np.array(frames) | frames[-1]
    """,
)
THEMES["exits"] = Theme(
    start="""
        k, x = 0, a[0, 0]
        def early(u, t):
            if u[0, 0] > 1: return u[0, 1]
            u += 1
            if t == 2: return u[1, 1]
            u[0] -= 3
            return u[1, 0]
        def find(u):
            for i in range(4):
                u[i] += 0.5
                if u[i, 0] > 2: return i
            return -1
        def pick(u, v):
            if u[0, 0] > v[0, 0]: return u
            return v
    """,
    statements="""
        x = early({A}, t) | x = {A}[0, 1] + early({A}, t) | x += early({A}, k) | k = find({A})
        k += find({A}) + find({B}) | {A}[find({A})] += {A}[0] | {A}[0] = {A}[1] + early({A}, t)
        {A}[1, 1] += early({A}, t) | {A} += {B} * 2 + find({B}) | pick({A}, {B})[0] -= 1
        {A} = pick({B}, {C}) | x = early({A}, t) if {condition} else x | x = max(x, early({A}, t))
        {condition} and find({A}) | {condition} or early({A}, t) | assert {condition}
        if {condition}: raise ValueError('no') | print(t, k) | print(find({A})) | {A}[k] += 1
        k += 1 | {A} -= 1 | {A}, {B} = {B}, {A} | k = 6 // (k - 2)
        x = x + math.sqrt({A}[0, 0] + 3) | k = int({A}[0, 0]) | (k := k + 1) > 2 and find({A})
        k = any(find(it) > 1 for it in ({A}, {B})) + 0 | {A}[k % 4] = k = t | k, {A}[k % 4] = t, 1
    """,
    conditions="""
        find({A}) > 0 | early({A}, t) > 0 | k > 1 | x > 0 | 0 < find({A}) < find({B})
    """,
    results="c | d | k | x",
)
