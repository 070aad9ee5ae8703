"""A stock sampler's decision on new traces, as a number that native code can apply."""

from opentelemetry.sdk.trace import sampling

from otel_gpu.sdk import internals

EVERY_TRACE = 2**64 - 1


def sampling_bound(sampler: object) -> int | None:
    """A trace is kept if the lower half of its id is below this. None if only Python can tell."""
    root = sampler
    if isinstance(sampler, sampling.ParentBased):
        root = internals.ROOT_SAMPLER.find(sampler) or sampler
    if root is None or root is sampling.ALWAYS_ON:
        return EVERY_TRACE
    if root is sampling.ALWAYS_OFF:
        return 0
    if type(root) is sampling.TraceIdRatioBased:
        return min(root.bound, EVERY_TRACE)
    return None


def bound_from_settings() -> int:
    """That of OTEL_TRACES_SAMPLER, for processes that have no Python to ask."""
    bound = None
    with internals.switching_off():
        bound = sampling_bound(internals.SAMPLER_FROM_SETTINGS.load()())
    return EVERY_TRACE if bound is None else bound
