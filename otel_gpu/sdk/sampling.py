"""A stock sampler's decision on new traces, as a number that native code can apply."""

from opentelemetry.sdk.trace import sampling

EVERY_TRACE = 2**64 - 1


def sampling_bound(sampler: object) -> int | None:
    """A trace is kept if the lower half of its id is below this. None if only Python can tell."""
    root = sampler._root if isinstance(sampler, sampling.ParentBased) else sampler
    if root is None or root is sampling.ALWAYS_ON:
        return EVERY_TRACE
    if root is sampling.ALWAYS_OFF:
        return 0
    if type(root) is sampling.TraceIdRatioBased:
        return min(root.bound, EVERY_TRACE)
    return None
