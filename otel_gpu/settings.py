"""The OTEL_GPU* settings. A test holds docs/reference.md to this file."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar
from urllib.parse import quote

from otel_gpu.messages import SetupError, say

T = TypeVar("T")

SWITCH_WORDS = {
    **dict.fromkeys(("true", "1", "yes", "on"), True),
    **dict.fromkeys(("false", "0", "no", "off"), False),
}
_LARGEST_COUNT = 2**32 - 1
_MOST_COUNTERS = 24
_SMALLEST_LIMIT, _LARGEST_LIMIT = 64_000, 2**62


class Setting(Generic[T]):
    def __init__(self, name: str, default: T, parse: Callable[[str], T], allowed: str) -> None:
        self.name = name
        self.flag = "--" + name.removeprefix("OTEL_").lower()
        self.default = default
        self._parse = parse
        self._allowed = allowed

    def parse(self, text: str) -> T:
        """Raises SetupError for a bad value."""
        try:
            return self._parse(text.strip()) if text.strip() else self.default
        except (KeyError, ValueError):
            cause = f"{self.name}={text!r} is ignored"
            raise SetupError(cause, f"it must be {self._allowed}") from None

    def read(self, environ: Mapping[str, str] = os.environ) -> T:
        """A bad value gets one line and the default, since the program must still run."""
        try:
            return self.parse(environ.get(self.name, "").strip())
        except SetupError as error:
            say(f"{error.cause}: {error.fix}", once=self.name)
            return self.default


def _switch(text: str) -> bool:
    return SWITCH_WORDS[text.lower()]


def _count(text: str) -> int:
    if not 0 <= int(text) <= _LARGEST_COUNT:
        raise ValueError(text)
    return int(text)


def _size(text: str) -> int:
    """In bytes, or zero for no limit. As in Kubernetes, G is a power of ten and Gi one of two."""
    if (word := text.lower()) in ("0", "none", "off", "unlimited"):
        return 0
    if not (found := re.fullmatch(r"([0-9]{0,20}\.?[0-9]+) *(?:([kmgt])(i?))?b?", word)):
        raise ValueError(text)
    number, prefix, binary = found.groups()
    size = float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " ")
    # Whoever types 500 does not mean bytes.
    if not _SMALLEST_LIMIT <= size <= _LARGEST_LIMIT:
        raise ValueError(text)
    return round(float(size))


def _folder(text: str) -> str | None:
    return os.path.abspath(os.path.expanduser(text))


def _patterns(text: str) -> str:
    """Shell patterns between commas. One with no wildcard may match anywhere in a name."""
    patterns = filter(None, map(str.strip, text.split(",")))
    return ",".join(p if "*" in p or "?" in p else f"*{p}*" for p in patterns)


def _counters(text: str) -> str:
    if (word := text.lower()) in SWITCH_WORDS or word == "none":
        return "default" if SWITCH_WORDS.get(word) else ""
    names = list(dict.fromkeys(re.findall(r"[^\s,;'\"\[\]]+", word)))
    if len(names) > _MOST_COUNTERS or not all(re.fullmatch(r"[!-~]{1,200}", n) for n in names):
        raise ValueError(text)
    return ",".join(names)


def _choice(name: str, *choices: str) -> Setting[str]:
    """The first is the default."""
    return Setting(
        name, choices[0], lambda text: choices[choices.index(text.lower())], " or ".join(choices)
    )


ENABLED = Setting("OTEL_GPU", False, _switch, "true or false")
OUTPUT = Setting("OTEL_GPU_OUTPUT", None, _folder, "a folder")
OUTPUT_LIMIT = Setting(
    "OTEL_GPU_OUTPUT_LIMIT",
    2**30,
    _size,
    "a size of 64kB or more, such as 500MB or 2GiB, or 0 for no limit",
)
MAX_SPANS_PER_TRACE = Setting(
    "OTEL_GPU_MAX_SPANS_PER_TRACE",
    1000,
    _count,
    f"a whole number up to {_LARGEST_COUNT}, or 0 for no limit",
)
CAPTURE = _choice("OTEL_GPU_CAPTURE", "all", "sampled")
GRAPHS = _choice("OTEL_GPU_GRAPHS", "nodes", "whole")
OPERATIONS = Setting("OTEL_GPU_OPERATIONS", False, _switch, "true or false")
API = Setting("OTEL_GPU_API", False, _switch, "true or false")
INCLUDE_KERNELS = Setting("OTEL_GPU_INCLUDE_KERNELS", "", _patterns, "names or patterns")
EXCLUDE_KERNELS = Setting("OTEL_GPU_EXCLUDE_KERNELS", "", _patterns, "names or patterns")
COUNTERS = Setting(
    "OTEL_GPU_COUNTERS",
    "",
    _counters,
    f"default, or up to {_MOST_COUNTERS} names from `otel-gpu counters`",
)
STALLS = Setting("OTEL_GPU_STALLS", False, _switch, "true or false")

ALL = tuple(value for value in list(globals().values()) if isinstance(value, Setting))


def encoded(environ: Mapping[str, str] = os.environ) -> str:
    """Every setting, checked and in one spelling, for `set_options` in cpp/model/options.h."""
    values = {setting.name: setting.read(environ) for setting in ALL}
    return encode_pairs(
        {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in values.items()
            if value is not None
        }
    )


def encode_pairs(values: Mapping[str, str]) -> str:
    """In the form that cpp/base/pairs.h reads."""
    return ",".join(f"{name}={quote(os.fsencode(value))}" for name, value in values.items())


def sdk_disabled() -> bool:
    return os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
