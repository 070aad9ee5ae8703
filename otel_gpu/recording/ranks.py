"""Whether a recording has each rank of its job, once."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from otel_gpu.recording.totals import Process
from otel_gpu.schema import ResourceAttribute

_RANGES_NAMED = 8


def ranks_with_work(processes: list[Process]) -> Counter[int]:
    """How many processes of each rank have counted work on a GPU."""
    return Counter(each.rank for each in processes if each.rank is not None and each.devices)


def missing_ranks(processes: list[Process]) -> Iterator[str]:
    jobs: dict[int, set[int]] = defaultdict(set)
    for process in processes:
        text = str(process.resource.get(ResourceAttribute.WORLD_SIZE))
        if process.rank is not None and text.isdecimal() and len(text) < 10:
            jobs[int(text)].add(process.rank)
    for size, ranks in jobs.items():
        present = sorted(rank for rank in ranks if rank < size)
        between = zip([-1, *present], [*present, size], strict=True)
        if gaps := [range(before + 1, after) for before, after in between if after > before + 1]:
            named = [f"{gap[0]}" + f"-{gap[-1]}" * (len(gap) > 1) for gap in gaps[:_RANGES_NAMED]]
            others = " and others" * (len(gaps) > _RANGES_NAMED)
            yield (
                f"the recording has {len(present):,} of {size:,} ranks, and its totals lack the "
                f"rest: {', '.join(named)}{others}"
            )
