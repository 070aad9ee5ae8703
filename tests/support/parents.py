"""For programs that name each kernel after where it must land.

That is a span's name, `after NAME` for unattributed work with a link to that span, or `none`.
"""

NO_LIMIT = {"OTEL_GPU_MAX_SPANS_PER_TRACE": "0"}


def linked_names(got, span):
    return [each.name for link in span.links for each in got.spans if each.id == link]


def home_of(got, kernel):
    work = got.parent(kernel)
    assert kernel.trace == work.trace
    if work.parent:
        return got.owner(kernel)
    assert work["gpu.attributed"] is False
    return "after " + ", ".join(linked_names(got, work)) if work.links else "none"


def assert_all_at_home(got, count):
    kernels = [span for span in got.operations if "gpu.operation.type" in span.attributes]
    assert [home_of(got, kernel) for kernel in kernels] == [kernel.name for kernel in kernels]
    assert len(kernels) == count
