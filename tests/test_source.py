"""Finding the text of a function, however it was written and whatever became of its file."""

import __future__

import ast
import functools
import linecache

import pytest

import tilery
from oracle import check, refusal, rough

PROGRAM = "# température\ndef f(u):\n\té = 2\n\tu[1:] += é * u[:-1]\ndef g(u):\n\té = 2; u.sort()\n"


@pytest.mark.parametrize(
    "data",
    [
        PROGRAM.encode(),
        PROGRAM.replace("\n", "\r\n").encode(),
        PROGRAM.replace("\n", "\r").encode(),
        PROGRAM.encode("utf-8-sig"),
        PROGRAM.replace("température", "coding: latin-1").encode("latin-1"),
        PROGRAM.replace("\ndef g", "\n\fdef g").rstrip().encode(),
    ],
    ids=["tabs", "crlf", "cr", "bom", "latin-1", "form feed"],
)
def test_encodings_and_line_ends(load, data):
    module = load(data, "mes modèles/équation 1.py")
    check(module.f, rough(5))
    assert "équation 1.py:6:9" in refusal(module.g, rough(5))


def test_lambdas_on_one_line_are_told_apart():
    for function in [lambda u: u + 1, lambda u: u * 2, (lambda: lambda u: -u)(), lambda u: None]:
        check(function, rough(3))


def test_functions_with_one_name_are_told_apart(load):
    module = load("def f(u): return u + 1\nfirst = f\ndef f(u): return u + 1.5")
    check(module.first, rough(3))
    check(module.f, rough(3))


def test_a_wrapper_is_compiled_and_not_what_it_wraps():
    def negated(function):
        @functools.wraps(function)
        def wrapper(*args):
            return -function(*args)

        return wrapper

    @negated
    def square(u):
        return u * u

    check(square, rough(3))


def test_a_notebook_cell(monkeypatch):
    cell, name, namespace = "import numpy as np\ndef f(u): return np.sqrt(u)\n", "<cell 1>", {}
    monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
    for statement in ast.parse(cell).body:
        exec(compile(ast.Module([statement], []), name, "exec"), namespace)
    check(namespace["f"], rough(3))


def test_missing_source():
    function = eval("lambda u: u")
    assert "cannot find the source of `<lambda>`" in refusal(function, rough(3))
    assert "function(u)" in refusal(lambda u: function(u), rough(3))


def test_a_file_that_was_edited_after_the_import(load, tmp_path):
    module = load("def f(u): return u * 2\ndef g(u): return u * 5\n", "edited.py")
    decorated_in_time = tilery.jit(module.f)
    (tmp_path / "edited.py").write_text(
        "# New.\n\ndef f(u): return u * 2.0\ndef g(u): return u * 5"
    )
    check(module.g, rough(3))
    check(decorated_in_time._evaluate, rough(3))
    assert "no longer matches the running function `f`" in refusal(module.f, rough(3))


def test_a_cell_under_the_time_magic():
    body = "def f(u):\n    return u + 1\n"
    namespace = {"In": ["", f"get_ipython().run_cell_magic('time', '', {body!r})", "x = 1"]}
    exec(compile(body, "<timed exec>", "exec"), namespace)
    check(namespace["f"], rough(3))


def test_a_cell_after_one_that_postpones_annotations(tmp_path):
    path, namespace = tmp_path / "cell.py", {}
    path.write_text("def f(u):\n    def g(x: int) -> int: return x + 1\n    return g(u)\n")
    exec(compile(path.read_text(), path, "exec", __future__.annotations.compiler_flag), namespace)
    check(namespace["f"], rough(3))
