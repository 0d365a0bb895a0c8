"""Finds the text that a running function was compiled from.

A file may be edited after it is imported, so the text is compiled again and compared with the
function's bytecode.
"""

import __future__

import ast
import contextlib
import functools
import linecache
import re
import warnings
import weakref
from collections.abc import Iterator
from types import CodeType, FunctionType

# The file's name and text, a line of the function, and for a lambda a byte of that line.
Source = tuple[str, str, int, int | None]

_remembered: weakref.WeakKeyDictionary[FunctionType, list[str]] = weakref.WeakKeyDictionary()


def remember_source(function: FunctionType) -> None:
    """Keeps the file as it is now, in case it changes before the first call."""
    _remembered[function] = _read(function)


def find_source(function: FunctionType) -> Source | str:
    """Where `function` is written, or why that cannot be said."""
    code, name = function.__code__, function.__qualname__
    cached = linecache.getlines(code.co_filename)
    versions = [_remembered.get(function), _read(function), cached, *_timed_cells(function)]
    for text in ("".join(lines) for lines in versions if lines):
        if twin := _find_twin(code, text):
            return code.co_filename, text, *_position(twin)
    if not any(versions):
        return f"cannot find the source of `{name}`, which comes from {code.co_filename}"
    return f"the source in {code.co_filename} no longer matches the running function `{name}`"


def _read(function: FunctionType) -> list[str]:
    path = function.__code__.co_filename
    linecache.checkcache(path)
    return linecache.getlines(path, function.__globals__)


def _timed_cells(function: FunctionType) -> Iterator[list[str]]:
    """IPython keeps no file for the code under `%%time`, but its history has the text."""
    history = function.__globals__.get("In")
    if not function.__code__.co_filename.startswith("<timed ") or not isinstance(history, list):
        return
    for cell in reversed(history):
        for literal in re.findall(r"_magic\('time', (?:'', )?(.*)\)$", str(cell), re.MULTILINE):
            with contextlib.suppress(SyntaxError, ValueError):
                yield [str(ast.literal_eval(literal))]


def _find_twin(code: CodeType, text: str) -> CodeType | None:
    """The function in `text` that does what `code` does, nearest to where that was."""
    wanted = _fingerprint(code)
    # pytest rewrites `assert` statements, which leaves only the line to go by.
    rewritten = any("@pytest_ar" in part.co_names for part in (code, *_nested(code)))

    # A notebook's `from __future__ import annotations` holds for its later cells too.
    future = code.co_flags & __future__.annotations.compiler_flag

    def matches(twin: CodeType) -> bool:
        if rewritten:
            return twin.co_firstlineno == code.co_firstlineno
        return _fingerprint(twin) == wanted

    for piecewise in (False, True):
        named = (
            twin for twin in _functions(text, piecewise, future) if twin.co_name == code.co_name
        )
        if twins := [twin for twin in named if matches(twin)]:
            return min(twins, key=lambda twin: abs(twin.co_firstlineno - code.co_firstlineno))
    return None


@functools.lru_cache(maxsize=16)
def _functions(text: str, piecewise: bool, future: int) -> list[CodeType]:
    """All the code in a file. Notebooks compile one statement at a time, which changes bytecode."""
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | future
    with warnings.catch_warnings(action="ignore"):
        try:
            pieces = [ast.Module([s], []) for s in ast.parse(text).body] if piecewise else []
            units: list[ast.Module | str] = [*pieces] or [text]
            compiled = [compile(unit, "<source>", "exec", flags, True) for unit in units]
        except (SyntaxError, ValueError, RecursionError):
            return []
    return [code for unit in compiled for code in _nested(unit)]


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _fingerprint(code: CodeType) -> object:
    """What decides a function's behaviour. `repr` tells 1 from 1.0, and 0.0 from -0.0."""
    constants = [_fingerprint(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts]
    names = (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount)
    return code.co_code, constants, names, counts


def _position(code: CodeType) -> tuple[int, int | None]:
    if code.co_name != "<lambda>":
        return code.co_firstlineno, None
    starts = [(line, start) for line, _, start, end in code.co_positions() if line and end]
    return min(starts, default=(code.co_firstlineno, 0))
