"""Lets the program patch `ssl` as if nothing had been imported before it.

urllib3, which the HTTP exporters import, keeps a name of its own for `ssl.SSLContext`. If gevent or
eventlet replaces the class after that, the program's own HTTPS ends in a RecursionError.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_NAME = "SSLContext"
_holders: list[ModuleType] = []


def follow_patches_of_ssl() -> None:
    """Call it before the program starts, while every loaded module is there because of us."""
    ssl = sys.modules.get("ssl")
    if ssl is None or type(ssl) not in (ModuleType, _Followed):
        return
    _holders[:] = [
        module
        for module in sys.modules.copy().values()
        if type(module) is ModuleType and module is not ssl
        if vars(module).get(_NAME) is ssl.SSLContext
    ]
    if _holders:
        ssl.__class__ = _Followed


class _Followed(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        if name == _NAME:
            for holder in _holders:
                if vars(holder).get(name) is vars(self).get(name):
                    setattr(holder, name, value)
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        """cloudpickle knows a module only by its exact type."""
        return import_module, (self.__name__,)
