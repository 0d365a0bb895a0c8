"""docs/subset.md lists exactly the library's names that compile."""

import builtins
import cmath
import copy
import dataclasses
import functools
import itertools
import math
import operator
import re
import types
from pathlib import Path

import numpy as np
import pytest

import tilery
import tilery.fd

PAGE = Path(__file__).parent.parent / "docs" / "subset.md"

UFUNCS_WITH_METHODS = (
    "add",
    "subtract",
    "multiply",
    "minimum",
    "maximum",
    "logical_and",
    "logical_or",
)

# The first column of the page's tables, and an object with those attributes.
OWNERS = {
    "builtins": builtins,
    "math": math,
    "cmath": cmath,
    "copy": copy,
    "dataclasses": dataclasses,
    "functools": functools,
    "itertools": itertools,
    "operator": operator,
    "types": types,
    "float": 1.0,
    "slice": slice(1),
    "list": [],
    "tuple": (),
    "dict": {},
    "str": "",
    "numpy": np,
    **{f"numpy.{name}": getattr(np, name) for name in UFUNCS_WITH_METHODS},
    "numpy.lib.stride_tricks": np.lib.stride_tricks,
    "numpy.linalg": np.linalg,
    "numpy.ndarray": np.zeros((2, 2)),
    "numpy.generic": np.float64(1),
    "numpy.dtype": np.dtype(float),
    "tilery.fd": tilery.fd,
}


def listed(owner):
    rows = re.findall(rf"^\| `{re.escape(owner)}`.*\| (.*) \|$", PAGE.read_text(), re.MULTILINE)
    return sorted(re.findall(r"`(\w+)`", " ".join(rows)))


def call(owner, name):
    getattr(owner, name)()


def subscript(owner, name):
    getattr(owner, name)[0:1]


def is_known(use, owner, name):
    """A known name may still be refused for its arguments, or raise what Python would."""
    try:
        use._program(owner, name)
    except tilery.CompileError as error:
        unknown = r"`[\w.]+` is not supported|cannot use .* (for its attribute|with this subscript)"
        return not re.match(unknown, str(error))
    except (TypeError, ValueError, IndexError):
        pass
    return True


def compiled(owner):
    names = tilery.fd.__all__ if owner == "tilery.fd" else dir(OWNERS[owner])
    names = {name for name in names if not name.startswith("_")} | {*listed(owner)}
    uses = [tilery.jit(use) for use in ((call, subscript) if owner == "numpy" else (call,))]
    return sorted(name for name in names if any(is_known(u, OWNERS[owner], name) for u in uses))


@pytest.mark.parametrize("owner", OWNERS)
def test_the_page_lists_what_compiles(owner):
    assert listed(owner) == compiled(owner)


def test_every_row_is_checked():
    library = PAGE.read_text().split("\n## Library\n")[1].split("\n## ")[0]
    assert set(re.findall(r"^\| `([\w.]+)`", library, re.MULTILINE)) == set(OWNERS)
