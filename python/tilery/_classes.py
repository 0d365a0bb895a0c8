"""What the compiler asks about classes, and how the objects that it returns are built."""

import dataclasses
import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from tilery import _native

# Looks a function up again at each call, since a class may be patched.
Finder = Callable[[], object]


def _member(cls: type, name: str, after: type | None = None) -> object:
    """What the class gives its objects under this name, before any binding."""
    classes = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    return next((vars(base)[name] for base in classes if name in vars(base)), None)


def _is_generated(function: object) -> bool:
    return isinstance(function, types.FunctionType) and function.__code__.co_filename == "<string>"


def form(cls: type) -> str | None:
    if issubclass(cls, tuple):
        return "tuple" if fields(cls) is not None else None
    is_usual = _member(cls, "__new__") is vars(object)["__new__"] and not inspect.isabstract(cls)
    if (
        not is_usual
        or _member(cls, "__getattr__")
        or _member(type(cls), "__call__") is not vars(type)["__call__"]
    ):
        return None
    if _member(cls, "__getattribute__") is not object.__getattribute__:
        return None
    if fields(cls) is not None:
        return "data"
    init = _member(cls, "__init__")
    return "plain" if init is object.__init__ or isinstance(init, types.FunctionType) else None


def fields(cls: Any) -> tuple[str, ...] | None:
    """Those of a named tuple or a dataclass, if its constructor takes just them."""
    if issubclass(cls, tuple):
        return getattr(cls, "_fields", None) if _is_generated(cls.__new__) else None
    if not hasattr(cls, "__dataclass_fields__") or not _is_generated(
        init := _member(cls, "__init__")
    ):
        return None
    names = tuple(field.name for field in dataclasses.fields(cls))
    taken = tuple(inspect.signature(init).parameters)[1:]  # type: ignore[arg-type]
    is_stored = cls.__dataclass_params__.frozen or all(stores(cls, name) for name in names)
    return names if names == taken and is_stored else None


def factory(cls: Any, name: str) -> object:
    field = getattr(cls, "__dataclass_fields__", {}).get(name)
    return (
        None if not field or field.default_factory is dataclasses.MISSING else field.default_factory
    )


def ancestors(cls: type) -> tuple[type, ...] | None:
    """None for an abstract class, which may count other objects among its own."""
    return None if inspect.isabstract(cls) else cls.__mro__


def method(cls: type, name: str) -> Finder | None:
    is_method = isinstance(_member(cls, name), types.FunctionType | _native.Function)
    return functools.partial(getattr, cls, name) if is_method else None


def _do_nothing(self: object) -> None:
    """Stands for `object.__init__`, which has no source."""


def inherited(cls: type, name: str, after: type) -> Finder | None:
    if after in cls.__mro__ and _member(cls, name, after) is object.__init__:
        return lambda: _do_nothing
    if after not in cls.__mro__ or not isinstance(
        _member(cls, name, after), types.FunctionType | _native.Function
    ):
        return None
    return functools.partial(getattr, super(after, cls), name)


def _accessor(part: str, cls: type, name: str) -> Finder | None:
    found = _member(cls, name)
    if type(found) is not property or getattr(found, part) is None:
        return None
    return lambda: getattr(getattr(cls, name), part)


getter = functools.partial(_accessor, "fget")


def setter(cls: type, name: str) -> Finder | None:
    return _accessor("fset", cls, name) if _sets_plainly(cls) else None


def _sets_plainly(cls: type) -> bool:
    plain = (object, types.SimpleNamespace, types.ModuleType)
    return any(_member(cls, "__setattr__") is base.__setattr__ for base in plain)


def stores(cls: type, name: str) -> bool:
    found = _member(cls, name)
    if not _sets_plainly(cls) or name.startswith("__"):
        return False
    if isinstance(found, types.MemberDescriptorType):
        return "__slots__" in vars(found.__objclass__)
    return cls.__dictoffset__ != 0 and not hasattr(type(found), "__set__")


def compares_identity(cls: type) -> bool:
    return all(_member(cls, name) is vars(object)[name] for name in ("__eq__", "__ne__"))


def rebuild(cls: Any, *entries: Any) -> object:
    """An object with these attributes. The compiled code has done its constructor's work."""
    names, values = entries[::2], entries[1::2]
    if cls and issubclass(cls, tuple):
        return tuple.__new__(cls, values)
    made = object.__new__(cls) if cls else types.SimpleNamespace()
    for name, value in zip(names, values, strict=True):
        object.__setattr__(made, name, value)
    return made


def extend(items: list[Any], rows: Any, count: int, are_plain: bool) -> list[Any]:
    return [*items, *(rows[:count].tolist() if are_plain else rows[:count])]


def extend_with_tuples(items: list[Any], *columns: list[Any]) -> list[Any]:
    return [*items, *zip(*columns, strict=True)]


def refill(container: Any, contents: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict) else container.extend)(contents)
