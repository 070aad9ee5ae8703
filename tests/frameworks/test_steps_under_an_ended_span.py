"""A training loop in a worker that has outlived its span is traced as one under no span."""

import pytest

from support.steps import in_order, kernels, lineage, steps

pytestmark = [pytest.mark.usefixtures("needs_pytorch"), pytest.mark.slow]

PROGRAM = """
    import support.before_torch
    from support.training_loops import *
    def work():
        model, optimizer = setup()
        with launching():
            for _ in range(3):
                with annotate("iteration"):
                    train(model, optimizer, without_loader(1))
                with torch.no_grad():  # Ends the step, so that the next range opens in none.
                    batch().sin()
    def in_thread():
        with ThreadPoolExecutor(1) as thread:
            thread.submit(work).result()
    in_thread()
    with span("start-up") as ended:
        pass
    with trace.use_span(ended):
        in_thread()
"""


def test_it_gets_the_same_steps_each_with_a_link(traced):
    got = traced(PROGRAM, OTEL_GPU_MAX_SPANS_PER_TRACE="0")
    ended = got.one("start-up")
    assert [(step.parent, step.links) for step in steps(got)] == (
        [("", [])] * 3 + [("", [ended.id])] * 3
    )
    homes = [lineage(got, kernel) for kernel in in_order(kernels(got))]
    assert "train.step/iteration/forward" in homes
    assert homes[: len(homes) // 2] == homes[len(homes) // 2 :]
    assert got.total("gpu.span.time", root="start-up") == 0
