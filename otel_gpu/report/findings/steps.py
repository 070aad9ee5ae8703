"""Steps or requests that are slower than the others: a few of them, or all from some point on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from otel_gpu import units
from otel_gpu.recording.spans import Rows
from otel_gpu.report.analysis import Analysis
from otel_gpu.report.findings import kinds
from otel_gpu.report.findings.kinds import Occurrence
from otel_gpu.report.steps import Steps
from otel_gpu.report.steps.causes import Profile, Reason, explain, explain_each

LEAST_LOSS = 0.1  # In seconds. A busy host costs any short run less than this.
_LOST_SHARE = 0.1
# A caller notices one such request, however many others there were.
_FAR_FACTOR, _FAR_DELAY = 10, 0.5
_MOST_EXPLAINED = 100
_ALIKE = 3  # Delays within this factor are told together.


def slow_steps(analysis: Analysis, explained: Mapping[Steps, Rows]) -> Iterator[Occurrence]:
    """`explained` has the places of those that another finding accounts for."""
    for steps in analysis.steps:
        slow = np.setdiff1d(np.flatnonzero(steps.slow), explained.get(steps, ()))
        delays = steps.seconds - steps.usual
        lost = float(delays[slow].sum())
        is_far = delays[slow] >= np.maximum(_FAR_DELAY, _FAR_FACTOR * steps.usual[slow])
        is_costly = lost >= max(LEAST_LOSS, _LOST_SHARE * analysis.seconds_of(steps))
        if is_costly or (steps.are_requests and is_far.any()):
            yield _of_slow(steps, slow[np.argsort(-delays[slow], kind="stable")], delays)


def _of_slow(steps: Steps, slow: Rows, delays: Rows) -> Occurrence:
    """`slow` has the slowest first. It tells of the worst of those with the costliest cause."""
    by_cause: dict[tuple[Reason, str], list[int]] = defaultdict(list)
    slowest = slow[:_MOST_EXPLAINED]
    for at, each in zip(slowest.tolist(), explain_each(steps, slowest), strict=True):
        by_cause[each.reason, each.phase].append(at)
    told = np.array(max(by_cause.values(), key=lambda places: delays[places].sum()))
    told = told[delays[told] >= delays[told[0]] / _ALIKE]
    stretch = steps.stretches[int(told[0] >= steps.stretches[0].stop)]
    cause = explain(Profile.of(steps, told), Profile.of_usual(steps, stretch))

    lost, each_of = float(delays[told].sum()), " each" * (len(told) > 1)
    delay = f"{'about ' * (len(told) > 1)}{units.seconds(lost / len(told))}"
    share = units.share(lost / steps.seconds[steps.warm_up :].sum())
    evidence = (
        f"{steps.named(told).capitalize()} took {delay} longer{each_of} than the usual "
        f"{units.seconds(steps.usual[told[0]])}, which is {share} of all {steps.noun} time. "
        f"The time went to {cause.phrase}."
    )
    if others := len(slow) - len(told):
        rest = units.seconds(delays[slow].sum() - lost)
        evidence += f" {units.plural(others, f'other slow {steps.noun}')} lost {rest} more."
    kind = kinds.SLOW_REQUESTS if steps.are_requests else kinds.SLOW_STEPS
    return Occurrence(
        kind.advising(kinds.FOR_REASON[cause.reason]),
        _place(steps),
        lost,
        evidence,
        f"{steps.named(told)}{each_of} lost {delay} to {cause.phrase}",
    )


def slowdowns(analysis: Analysis) -> Iterator[Occurrence]:
    for steps in analysis.steps:
        if (first := steps.slower_from) is None:
            continue
        before, after = steps.usual[first - 1], steps.usual[first]
        lost = float(after - before) * (len(steps) - first)
        if lost < max(LEAST_LOSS, _LOST_SHARE * analysis.seconds_of(steps)):
            continue
        usual, slower = (Profile.of_usual(steps, stretch) for stretch in steps.stretches)
        cause = explain(slower, usual)
        change = (
            f"from {steps.noun} {steps.number[first]} on, the median {steps.noun} takes "
            f"{units.seconds(after)}, up from {units.seconds(before)}"
        )
        yield Occurrence(
            kinds.SLOWDOWN.advising(kinds.FOR_REASON[cause.reason]),
            _place(steps),
            lost,
            f"{change.capitalize()}. Over {units.plural(len(steps) - first, steps.noun)} that is "
            f"{units.seconds(lost)}. The time went to {cause.phrase}.",
            change,
        )


def _place(steps: Steps) -> str:
    return f'{steps.process.label}, "{steps.name}"'
