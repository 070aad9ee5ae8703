"""The part of a run that `--from` and `--to` choose."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Literal

_STEP = re.compile(r"[0-9]{1,18}")
_ELAPSED = re.compile(r"([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)\s*(ms|s|m|min|h)", re.IGNORECASE)
_NANOSECONDS = {"ms": 10**6, "s": 10**9, "m": 60 * 10**9, "min": 60 * 10**9, "h": 3600 * 10**9}
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Bound:
    kind: Literal["step", "elapsed", "date"]
    value: int  # A step's number, or nanoseconds since the run's start or since 1970.
    text: str

    @classmethod
    def parse(cls, text: str) -> "Bound":
        """Raises ValueError. A date with no zone is in this machine's."""
        text = text.strip()
        if _STEP.fullmatch(text):
            return cls("step", int(text), f"step {text}")
        if found := _ELAPSED.fullmatch(text):
            return cls("elapsed", round(Decimal(found[1]) * _NANOSECONDS[found[2].lower()]), text)
        with suppress(ValueError, OverflowError):
            date = datetime.fromisoformat(text.replace(" UTC", "Z")).astimezone()
            return cls("date", (date - _EPOCH) // timedelta(microseconds=1) * 1000, text)
        raise ValueError(
            f"{text!r} is not a step such as 100, a time into the run such as 1.5s or 10m, or a "
            "date such as 2027-01-31T14:05:00Z"
        )


@dataclass(frozen=True)
class Window:
    start: Bound | None
    end: Bound | None

    @classmethod
    def between(cls, start: Bound | None, end: Bound | None) -> "Window | None":
        """None for the whole run."""
        return cls(start, end) if start or end else None

    def __str__(self) -> str:
        bounds = ("from", self.start), ("to", self.end)
        return " ".join(f"{word} {bound.text}" for word, bound in bounds if bound)
