"""Kernels that could do their work in less time, or that need not run."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from otel_gpu import units
from otel_gpu.recording.points import Amount, combine, ratio
from otel_gpu.recording.totals import largest_first
from otel_gpu.report.analysis import Analysis
from otel_gpu.report.findings import kinds
from otel_gpu.report.findings.kinds import Occurrence
from otel_gpu.report.loop import Loop
from otel_gpu.report.tables import kernels, verdicts
from otel_gpu.report.tables.application import device_time
from otel_gpu.schema import Attribute, KernelCategory, Metric

_HOT_SHARE = 0.1
_SHORTEST_KERNEL = 100e-6  # A shorter one gains more from being fused than from being spread.
_LOW_OCCUPANCY = 0.3
_FEW_BLOCKS = 16
# These trade occupancy for registers and shared memory, or take few blocks, by design.
_TUNED = (
    KernelCategory.MATMUL,
    KernelCategory.ATTENTION,
    KernelCategory.CONVOLUTION,
    KernelCategory.COMMUNICATION,
)
# cuDNN's, and then MIOpen's.
_LAYOUT = re.compile(r"nchwToNhwc|nhwcToNchw|^batched_transpose_\d+x\d+")
# The single-precision kernels of cuBLAS and cuDNN, on the architectures that have tensor cores.
_FP32 = re.compile(r"(volta|turing|ampere)_(sgemm|scudnn)|_simt_sgemm|_xmma_\w*_f32f32_f32f32_")
_FP32_SHARE = 0.2
_SHORTEST_PRODUCT = 50e-6  # Tensor cores gain little on a shorter one.
_FEWEST_LAUNCHES = 20


class _Matched(NamedTuple):
    time: Amount
    share: float  # Of the device's kernel time.
    hottest: str


def low_occupancy(analysis: Analysis) -> Iterator[Occurrence]:
    recording = analysis.recording
    whole = device_time(recording.processes)
    launches = kernels.typical_launches(recording.spans)
    categories = kernels.categories(recording)
    measured = {row["kernel"]: row["verdict"] for row in verdicts.verdicts(recording).rows}
    for name, time in kernels.durations(recording).items():
        launch = launches.get(name)
        if (
            not launch
            or launch.occupancy is None
            or categories.get(name) in _TUNED
            or measured.get(name) in ("compute-bound", "memory-bound")
            or not 0 < _HOT_SHARE * whole <= time.total
            or (time.mean or 0) < _SHORTEST_KERNEL
        ):
            continue
        causes = []
        if launch.blocks and launch.blocks <= _FEW_BLOCKS:
            causes.append(f"its grid has {launch.blocks:.0f} block{'s' * (launch.blocks > 1)}")
        if launch.occupancy <= _LOW_OCCUPANCY:
            limit = f" (limit: {launch.occupancy_limit})" if launch.occupancy_limit else ""
            causes.append(f"its occupancy can be {units.share(launch.occupancy)} at most{limit}")
        if causes:
            share = units.share(time.total / whole)
            evidence = f"{name} takes {share} of the GPU's time, and {' and '.join(causes)}."
            # Devices work side by side, so the run loses the time of one.
            seconds = time.total / max(len(analysis.loops), 1)
            summary = f"{name} leaves most of the GPU empty"
            yield Occurrence(kinds.LOW_OCCUPANCY, name, seconds, evidence, summary)


def layout_conversions(loop: Loop, _: Analysis) -> Occurrence | None:
    found = _matching(loop, _LAYOUT)
    if not found or found.share < _HOT_SHARE:
        return None
    summary = f"layout conversions take {units.share(found.share)} of kernel time"
    return Occurrence(
        kinds.LAYOUT_CONVERSIONS, loop.device.place, found.time.total, _evidence(found), summary
    )


def fp32_products(loop: Loop, _: Analysis) -> Occurrence | None:
    found = _matching(loop, _FP32)
    if not found or found.share < _FP32_SHARE or found.time.typical() < _SHORTEST_PRODUCT:
        return None
    summary = f"products in fp32 take {units.share(found.share)} of kernel time"
    return Occurrence(
        kinds.FP32_PRODUCTS, loop.device.place, found.time.total, _evidence(found), summary
    )


def _matching(loop: Loop, pattern: re.Pattern[str]) -> _Matched | None:
    device = loop.device
    times = device.process.by(Metric.KERNEL_DURATION, Attribute.KERNEL_NAME, device=device.id)
    matched = {name: time for (name,), time in largest_first(times) if pattern.search(name)}
    time = combine(matched.values())
    if time.count < _FEWEST_LAUNCHES:
        return None
    share = ratio(time.total, sum(each.total for each in times.values())) or 0
    return _Matched(time, share, next(iter(matched)))


def _evidence(found: _Matched) -> str:
    return (
        f"{found.time.count:,} such kernels took {units.seconds(found.time.total)}, which is "
        f"{units.share(found.share)} of all kernel time. The one with most is {found.hottest}."
    )
