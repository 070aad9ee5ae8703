"""Replaces other libraries' functions and methods."""

from collections.abc import Callable
from functools import update_wrapper
from types import ModuleType
from typing import Any, cast


class BuiltinWrapper:
    """Takes a built-in's place for good. A function would bind as a method where that does not."""

    def __init__(self, module: ModuleType, name: str) -> None:
        builtin: Callable[..., Any] = getattr(module, name)
        update_wrapper(cast(Any, self), builtin)
        self._builtin = builtin
        self._place = f"{module.__name__}:{name}"

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, as a built-in is, so that a process with no otel-gpu can load it."""
        from pkgutil import resolve_name

        return resolve_name, (self._place,)


class Patches:
    """Those that can be undone."""

    def __init__(self) -> None:
        self._made: list[tuple[object, str, Any, object]] = []

    def replace(self, owner: object, name: str, ours: object) -> None:
        self._made.append((owner, name, vars(owner).get(name), ours))
        setattr(owner, name, ours)

    def undo(self) -> None:
        """Leaves any that someone has wrapped since, so those must be harmless from now on."""
        while self._made:
            owner, name, original, ours = self._made.pop()
            if vars(owner).get(name) is not ours:
                continue
            if original is None:  # It came from a class or a base class.
                delattr(owner, name)
            else:
                setattr(owner, name, original)
