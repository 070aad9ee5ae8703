"""Finds training steps in what a program exported."""

ONE_BATCH = "data forward backward optimizer"


def in_order(spans):
    return sorted(spans, key=lambda span: span.start)


def steps(got):
    return in_order(got.named("train.step"))


def phases(got, step):
    """Their names, in order, as one string."""
    spans = in_order(got.children(step))
    return " ".join(span.name for span in spans if span.attributes.get("gpu.range.kind") == "phase")


def kernels(got):
    return [span for span in got.spans if span.attributes.get("gpu.operation.type") == "kernel"]


def lineage(got, span):
    """The names of the ranges and application spans above it, outermost first."""
    names = []
    while span := got.parent(span):
        names.insert(0, span.name)
    return "/".join(name for name in names if name != "gpu.work")


def split(got, step):
    (work,) = [span for span in got.children(step) if span.name == "gpu.work"]
    parts = "compute", "communication", "copy", "idle"
    return {part: work[f"gpu.step.{part}_time"] for part in parts}
