"""Replaces methods of other libraries' classes and objects, in a way that can be undone."""

from typing import Any


class Patches:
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
