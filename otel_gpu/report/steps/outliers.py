"""Which of a series of durations stand out. Medians are used, as outliers would move a mean."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from otel_gpu.recording.spans import Rows

FEWEST = 8  # To know what is usual.
_SLOW_FACTOR = 2
_DEVIATIONS = 4
_DEVIATIONS_PER_MAD = 1.4826  # For normal data, from the median absolute deviation.
_LEAST_DELAY = 5e-3  # A host's scheduler causes shorter ones in any program.
_LONGEST_WARM_UP = 5
_SLOWDOWN_FACTOR = 1.25
_SHORTEST_STRETCH = 10
_SMOOTHED_OVER = 5
_INSTANT = 1e-9


def count_warm_up(seconds: Rows) -> int:
    """The first, which loads libraries and modules, and the slow ones straight after it."""
    if len(seconds) < 2:
        return 0
    following = seconds[1 : min(_LONGEST_WARM_UP, len(seconds) // 4)]
    return 1 + int(np.cumprod(following > _SLOW_FACTOR * np.median(seconds[1:])).sum())


def are_slow(seconds: Rows) -> Rows:
    if len(seconds) < FEWEST:
        return np.zeros(len(seconds), bool)
    # Requests differ by factors, not by amounts, so their spread is that of the logarithms.
    logs = np.log(seconds + _INSTANT)
    above = logs - np.median(logs)
    spread = _DEVIATIONS * _DEVIATIONS_PER_MAD * np.median(np.abs(above))
    far = above > max(np.log(_SLOW_FACTOR), spread)
    return np.asarray(far & (seconds > np.median(seconds) + _LEAST_DELAY))


def find_slowdown(seconds: Rows) -> int | None:
    """The place from which they are clearly longer, and stay so to the end."""
    count, shortest = len(seconds), max(_SHORTEST_STRETCH, len(seconds) // 20)
    if count < 2 * shortest:
        return None
    # A running median removes single slow ones, and leaves a lasting change where it is.
    padded = np.pad(np.log(seconds + _INSTANT), _SMOOTHED_OVER // 2, "edge")
    logs = np.median(sliding_window_view(padded, _SMOOTHED_OVER), axis=1)
    # Of all cuts into two levels, this one leaves the least squared error.
    cuts = np.arange(shortest, count - shortest + 1)
    shortfall = np.cumsum(logs.mean() - logs)[cuts - 1]
    cut = int(cuts[np.argmax(shortfall / np.sqrt(cuts * (count - cuts)))])
    before, after = seconds[:cut], seconds[cut:]
    lasts = min(np.median(after), np.median(after[-shortest:]))
    is_apart = np.quantile(after, 0.2) > np.quantile(before, 0.8)
    return cut if is_apart and lasts >= _SLOWDOWN_FACTOR * np.median(before) else None
