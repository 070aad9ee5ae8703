"""Lets the launcher's providers serve a program only until it sets its own.

The API's proxies bind to the first provider that is set, for good. So a stand-in holds the global
place, and hands out followers, which move to the program's provider as those proxies would have.
Both pass on every attribute but their own, whose names start with `_ours_` so that they hide none.
"""

from collections.abc import Callable
from functools import partial
from operator import attrgetter, methodcaller
from types import MethodType
from typing import Any

from opentelemetry.sdk.trace import Tracer

from otel_gpu.sdk.global_providers import GlobalProvider

# The methods whose results must follow too: a provider's, and a meter's.
_MAKERS = ("get_tracer", "get_meter", "get_logger", "create_")


class _SpanStarter:
    """All that the SDK's `start_as_current_span` needs of its tracer, and with no Python frame.

    A decorator calls that method at import, and starts its spans much later.
    """

    start_span = property(attrgetter("follower._ours_target.start_span"))

    def __init__(self, follower: object) -> None:
        self.follower = follower


class _Follower:
    """Stands for a tracer, logger, meter or instrument, and knows the call that made it.

    It has no lock, which a fork could leave held.
    """

    def __init__(self, target: Any, maker: Any, call: Callable[[Any], Any]) -> None:
        vars(self).update(_ours_target=target, _ours_maker=maker, _ours_call=call, _ours_made={})
        if type(target) is Tracer:
            start = MethodType(Tracer.start_as_current_span, _SpanStarter(self))
            vars(self)["start_as_current_span"] = start

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._ours_target)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._ours_target, name)
        if name.startswith(_MAKERS):
            found = partial(_make, self, name)
        elif not name.startswith("_") and callable(found):
            found = _late_bound(vars(self), name)  # The program may keep it.
        else:
            return found
        return vars(self).setdefault(name, found)

    def __setattr__(self, name: str, value: object) -> None:
        # A method that we have handed out calls the target's, which must not be its own wrapper.
        if name.startswith("_") or not callable(value):
            setattr(self._ours_target, name, value)
        else:
            vars(self)[name] = value

    def __delattr__(self, name: str) -> None:
        if vars(self).pop(name, None) is None:
            delattr(self._ours_target, name)

    def __reduce__(self) -> tuple[Any, ...]:
        """Ray and Dask pickle a function's global tracer, which works for the API's proxies."""
        return self._ours_call, (self._ours_maker,)


def _late_bound(state: dict[str, Any], name: str) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return getattr(state["_ours_target"], name)(*args, **kwargs)

    return call


def _make(maker: Any, method: str, /, *args: Any, **kwargs: Any) -> Any:
    if "_ours_has_moved" in vars(maker):  # It never moves again, so nothing need be remembered.
        return getattr(maker._ours_target, method)(*args, **kwargs)
    # Asking again must not use up memory. But callbacks cannot be told apart by their text.
    key = object() if "observable" in method else (method, repr(args), repr(kwargs))
    if (made := maker._ours_made.get(key)) is None:
        call, source = methodcaller(method, *args, **kwargs), maker._ours_target
        made = maker._ours_made.setdefault(key, _Follower(call(source), maker, call))
        if maker._ours_target is not source:  # Another thread has just set the provider.
            _move(made, call(maker._ours_target))
    return made


def _move(follower: Any, target: object) -> None:
    vars(follower).update(_ours_target=target, _ours_has_moved=True)
    start = vars(follower).get("start_as_current_span")
    if isinstance(getattr(start, "__self__", None), _SpanStarter):  # Not the program's wrapper.
        del follower.start_as_current_span  # The new tracer may have its own.
    for made in list(follower._ours_made.values()):
        _move(made, made._ours_call(target))


class StandIn:
    """Is the global provider while the program has set none.

    Only what it makes follows the program's provider. All else, `shutdown` too, stays with ours.
    """

    def __init__(self, provider: object, place: GlobalProvider) -> None:
        vars(self).update(
            _ours_provider=provider, _ours_target=provider, _ours_place=place, _ours_made={}
        )

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._ours_provider, name)
        return partial(_make, self, name) if name.startswith(_MAKERS) else found

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith(_MAKERS):  # As for a follower's methods.
            vars(self)[name] = value
        else:
            setattr(self._ours_provider, name, value)

    def __delattr__(self, name: str) -> None:
        if vars(self).pop(name, None) is None:
            delattr(self._ours_provider, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._ours_place.get, ()


def stand_in_for(provider: object, place: GlobalProvider, looks_like: type) -> StandIn:
    """Programs ask for its class, or the name of that, to learn whether a provider is set."""
    kind = type(looks_like.__name__, (StandIn,), {"__class__": looks_like})
    stand_in: StandIn = kind(provider, place)
    return stand_in


def behind(provider: Any) -> Any:
    """The launcher's provider for a stand-in, and any other as it is."""
    return provider._ours_provider if isinstance(provider, StandIn) else provider


def give_way(stand_in: StandIn, provider: object) -> None:
    _move(stand_in, provider)
