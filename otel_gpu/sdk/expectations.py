"""Checks that another library's private names are there and used as we expect. It calls nothing."""

import inspect
from functools import reduce
from types import CodeType, ModuleType
from typing import Any


class UnexpectedInternalsError(Exception):
    """Its text says what differs from the releases that we know."""


def find(module: ModuleType, path: str) -> Any:
    """The attribute at a dotted path."""
    try:
        return reduce(getattr, path.split("."), module)
    except AttributeError:
        raise UnexpectedInternalsError(f"it has no {module.__name__}.{path}") from None


def expect_use(module: ModuleType, function: str, name: str) -> None:
    """A hook on a name that `function` no longer looks up would never be called."""
    code = _own_code(module, function)
    if code is not None and name not in code.co_names:
        raise UnexpectedInternalsError(f"its {module.__name__}.{function} does not use {name}")


def expect_parameters(module: ModuleType, function: str, *names: str) -> None:
    """`names` must be its first ones."""
    code = _own_code(module, function)
    if code is not None and code.co_varnames[: code.co_argcount][: len(names)] != names:
        raise UnexpectedInternalsError(f"its {module.__name__}.{function} has other parameters")


def _own_code(module: ModuleType, function: str) -> CodeType | None:
    """None if a third library's wrapper hides the function. That one will call it."""
    found = inspect.unwrap(find(module, function))
    return found.__code__ if getattr(found, "__globals__", None) is vars(module) else None
