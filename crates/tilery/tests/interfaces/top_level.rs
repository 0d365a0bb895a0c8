//! Globals have the values that importing the file would give them, or are refused.

use std::fs;

use tilery::{Error, Kernel};

/// The value of `X` after some top-level code, which may import `other.py`.
fn with_sibling(code: &str, other: &str) -> Result<f64, Error> {
    let directory = tempfile::tempdir().unwrap();
    let main = format!("import numpy as np\n{code}\ndef f():\n    return float(X)\n");
    fs::write(directory.path().join("main.py"), main).unwrap();
    fs::write(directory.path().join("other.py"), other).unwrap();
    Kernel::from_file(directory.path().join("main.py"), "f")?.call(())?.get()
}

#[track_caller]
fn gives(code: &str, expected: f64) {
    assert_eq!(
        with_sibling(code, "").unwrap_or_else(|error| panic!("{code}\n{error}")),
        expected,
        "{code}"
    );
}

#[track_caller]
fn refuses(code: &str, other: &str, phrase: &str) {
    let error = with_sibling(code, other).expect_err(code).to_string();
    assert!(error.contains(phrase), "{code}\n{error}");
}

#[test]
fn constants_are_computed() {
    gives("L, N = 2.0, 41\nX = L / (N - 1)", 0.05);
    gives("A, *B = 1, 2, 3\nX: float = B[-1] + A", 4.0);
    gives("from math import pi as PI, sqrt\nX = sqrt(4) * PI", std::f64::consts::TAU);
    gives("from numpy import *\nX = sum(ones(3)) + len(zeros(2))", 5.0);
    gives("def twice(x, k=2): return k * x\nhalf = lambda x: x / 2\nX = half(twice(3))", 3.0);
    gives(
        "S = np.s_[1:], range(2, 9, 3), np.float32\nX = S[2](np.arange(4)[S[0]][0] + S[1][2])",
        9.0,
    );
    gives("D = {'a': 1, 'b': np.ones(2)}\nX = D['a'] + D['b'][1]", 2.0);
    gives(&format!("X = 0\n{}", "X = X + 1\n".repeat(300)), 300.0);
}

#[test]
fn each_statement_sees_the_names_of_its_time() {
    gives("K = 1\ndef get(): return K\nA = get()\nK = 10\nX = A + get()", 11.0);
    gives("X = 1\ndef start(k):\n    global X\n    X += k\nstart(2)\nA = X\nstart(A)\nstart", 6.0);
    gives(
        "def grow(n):\n    L = []\n    for i in range(n):\n        L.append(i / 2)\n    return L\nL = grow(300)\nX = L[-1] + len(L)",
        449.5,
    );
    gives("K = 1\ndef get(k=K): return k\nK = 10\nX = get()", 1.0);
    gives("X = 1\nif X > 5:\n    X = 2\nfor i in range(4):\n    X += i", 7.0);
    gives("W = np.ones(2)\nA = W * 2\nW[0] = 5\nX = W[0] + A[0]", 7.0);
}

#[test]
fn changes_in_place_are_followed() {
    gives("W = np.ones(4)\nW /= W.sum()\nX = W[0]", 0.25);
    gives("W = np.zeros(4)\nV = W[1:]\nV[0] = 3\nX = W[1]", 3.0);
    gives("W = np.zeros(4)\nV = W[1:]\nW += 2\nX = V[1]", 2.0);
    gives("W = np.zeros(3)\ndef fill(a): a[:] = 7\nfill(W[1:])\nX = W[0] + W[2]", 7.0);
    gives("W = np.zeros(3)\ndef start(): W[1] = 4\nstart()\nX = W[1]", 4.0);
    gives("W = np.ones(3)\nnp.add(W, 1, out=W)\nfor i in range(3):\n    W[i] += i\nX = W[2]", 4.0);
    gives("A, B = np.zeros(1), np.zeros(1)\nfor a in (A, B):\n    a[0] = 6\nX = B[0]", 6.0);
    gives("L = []\nfor i in range(3):\n    L.append(i * i)\nX = L[-1]", 4.0);
    gives("D = {}\nD['k'] = 2\nD['k'] += 1\nX = D['k']", 3.0);
}

#[test]
fn containers_keep_their_identity() {
    gives("A = [1]\nB = A\nB[0] = 2\nX = A[0]", 2.0);
    gives("A = [np.ones(1)]\nB = A.copy()\nB[0][0] = 2\nX = A[0][0]", 2.0);
    let helper = "def bump(items):\n    own = items.copy()\n    own[0][0] = 2\n";
    gives(&format!("A = [np.ones(1)]\n{helper}bump(A)\nX = A[0][0]"), 2.0);
    gives(&format!("W = np.ones(1)\nA = [W]\n{helper}bump(A)\nX = W[0]"), 2.0);
    gives(&format!("W = np.ones((1, 1))\n{helper}bump(W)\nX = W[0, 0]"), 1.0);
    gives("A = B = []\nA.append(slice(3))\nX = B[0].stop", 3.0);
    gives("ROWS = [[0] * 2] * 2\nROWS[0][1] = 5\nX = ROWS[1][1]", 5.0);
    gives("ROWS = [[0] for _ in range(2)]\nROWS[0][0] = 5\nX = ROWS[1][0]", 0.0);
    gives("A = [1]\nD = {'a': A}\ndef grow(): A.append(2)\ngrow()\nX = len(D['a'])", 2.0);
}

#[test]
fn closures_keep_their_variables() {
    let make =
        "def make(k):\n    def times(x, by=k + 1): return x * k + by + G\n    return times\n";
    gives(&format!("{make}g = make(2)\nG = 100\nX = g(10)"), 123.0);
    gives("FS = [lambda x, k=k: x + k for k in range(3)]\nX = FS[1](1)", 2.0);
    gives(
        "from functools import partial\ndef add(a, b): return a - b\ng = partial(add, b=1)\nX = g(5)",
        4.0,
    );
}

#[test]
fn classes_hold_parameters() {
    let grid = "
from dataclasses import dataclass, field
@dataclass
class Grid:
    'A grid.'
    n: int
    length: float = 2.0
    u: np.ndarray = field(default_factory=lambda: np.ones(2))
    @property
    def dx(self): return self.length / self.n
    def scale(self, k): self.u *= k; self.n += 4
G = Grid(4)
";
    gives(&format!("{grid}X = G.dx + G.u[0]"), 1.5);
    gives(&format!("{grid}G.scale(3)\nG.length = 4\nX = G.dx + G.u[0] + isinstance(G, Grid)"), 4.5);
    gives(
        "class P:\n    L = 2\n    DX = L / 8\n    @classmethod\n    def f(c): return c.DX\nX = P.f()",
        0.25,
    );
    gives("class P:\n    def __init__(self, k): self.k = k\np = P(3)\nX = p.k", 3.0);
    gives(
        "import collections as c\nP = c.namedtuple('P', 'a, b')\np = P(1, b=2)\nX = p.b + p[0]",
        3.0,
    );
    gives(
        "from typing import NamedTuple\nclass P(NamedTuple):\n    a: int = 7\np = P()\nX = p.a",
        7.0,
    );
    gives("from types import SimpleNamespace as S\np = S(a=1)\np.b = 2\nX = p.a + p.b", 3.0);
}

#[test]
fn finite_differences_are_built_in() {
    gives("from tilery import fd\nX = fd.laplacian(np.arange(5.0) ** 2)[0]", 2.0);
    gives("import tilery\nX = tilery.fd.weights(2, range(-1, 2))[1]", -2.0);
    gives("from tilery.fd import weights\nX = weights(1, (0, 1))[0]", -1.0);
}

#[test]
fn unrelated_code_does_not_matter() {
    let script = "
import matplotlib.pyplot as plt, sys, missing
try:
    import tilery
except ImportError:
    tilery = None
N = 3
W = np.ones(N)
fig, ax = plt.subplots()
ax.plot(W)
print(W, 1 / 0)
np.save('w.npy', W)
def solve(w, n):
    u = w.copy()
    while True:
        u[0] = missing.step(n)
u = solve(W, N)
class Plot: pass
X = W[0] * N
if __name__ == '__main__':
    X = W[0] = float(sys.argv[1])
";
    gives(script, 3.0);
}

#[test]
fn what_cannot_be_followed_is_refused() {
    let lost = "cannot follow what this does to";
    refuses("W = np.ones(3)\nnp.random.shuffle(W)\nX = W[0]", "", lost);
    refuses("import unknown\nW = np.ones(3)\nunknown.fill(W)\nX = W[0]", "", "`unknown`");
    refuses("X = 1\ndef start():\n    global X\n    X = input()\nstart()", "", lost);
    refuses("X = 1\nglobals()['X'] = 2", "", lost);
    refuses("class P: N = 1\np = P()\nP.N = 2\nX = p.N", "", lost);
    refuses("class P(dict): pass\nX = P.N", "", "such a class");
    refuses("def get(): return K\nK = 0\nfor K in (1, 2):\n    X = get()", "", lost);
    refuses("X = 1\nfrom unknown import *", "", "cannot import `unknown`");
    refuses("import sys\nX = float(sys.argv[1])", "", "`X` is needed at");
    refuses("X = 1 / 0", "", "main.py:2");
    refuses("X = (", "", "main.py:");
    refuses("", "", "name 'X' is not defined");
}

#[test]
fn sibling_modules_are_imported() {
    let other = "import numpy as np\nA = 2\nW = np.ones(2)\ndef get(): return A * W[0]\ndef put(a):\n    global A\n    A = a";
    assert_eq!(
        with_sibling("from other import A, get\nA += 1\nX = A + get()", other).unwrap(),
        5.0
    );
    assert_eq!(with_sibling("import other as o\nX = o.A + o.W[1]", other).unwrap(), 3.0);
    assert_eq!(with_sibling("B = 4\nfrom other import *\nX = A * B", other).unwrap(), 8.0);
    refuses("import other\nother.A = 3\nX = other.get()", other, "`other.A`");
    refuses("from other import get, put\nput(3)\nX = get()", other, "`other.A`");
    refuses("from other import W, get\nW[0] = 3\nX = get()", other, "`other.W`");
    refuses("from other import Y as X", other, "cannot import `Y` from `other`");
    refuses("from other import X", "from main import X", "circle");
}

#[test]
fn only_tilery_may_decorate() {
    let build =
        |head: &str| Kernel::from_source(&format!("import tilery\n{head}\ndef f(): pass"), "f");
    assert!(build("N = 2\n@tilery.jit(fastmath=True, threads=N)").is_ok());
    assert!(build("from tilery import jit as fast\n@fast").is_ok());
    assert!(build("@tilery.jit(threads=0)").unwrap_err().to_string().contains("threads must be"));
    assert!(build("@tilery.jit(speed=1)").unwrap_err().to_string().contains("as `speed`"));
    assert!(build("@cache").unwrap_err().to_string().contains("cannot apply this decorator"));
}
