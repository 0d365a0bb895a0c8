"""The exceptions that the compiler raises."""

from typing import Any

import numpy as np


class CompileError(Exception):
    """The function uses something that Tilery does not compile.

    The message shows the place and what to write instead. `filename` and `lineno` are None if
    there is no source to point at.
    """

    __module__ = "tilery"

    def __init__(self, message: str, filename: str | None = None, lineno: int | None = None):
        super().__init__(message)
        self.filename = filename
        self.lineno = lineno


def ufunc_error(name: str, operand: np.dtype[Any], output: np.dtype[Any]) -> TypeError:
    """NumPy's own error for a ufunc with these types. Its class is private, so it is provoked."""
    ufunc = getattr(np, name)
    try:
        ufunc(*[np.empty(0, operand)] * ufunc.nin, out=np.empty(0, output))
    except TypeError as error:
        return error.with_traceback(None)
    return TypeError(f"ufunc {name!r} cannot go from {operand} to {output}")


def user_error(raised: object, message: str) -> BaseException:
    """What `raise raised(message)` raises, or `raise raised` if there is no message."""
    if isinstance(raised, type) and issubclass(raised, BaseException):
        return raised(message) if message else raised()
    if isinstance(raised, BaseException):
        return raised
    return TypeError("exceptions must derive from BaseException")
