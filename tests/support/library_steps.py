"""What training with real libraries must export, on the fake CUDA and on a GPU alike."""

import re
from collections import Counter

from support import programs
from support.steps import ONE_BATCH, in_order, kernels, lineage, phases, steps

UNLIMITED = {"OTEL_GPU_OUTPUT": "recording", "OTEL_GPU_MAX_SPANS_PER_TRACE": "0"}
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}


def _sharded(forward, backward):
    return {
        "train.step/forward all_gather": forward,
        "train.step/backward all_gather": backward,
        "train.step/backward reduce_scatter": forward,
    }


_REPLICATED = {"train.step/forward broadcast": 1, "train.step/backward all_reduce": 1}
# The collectives of each case's last step, and all those that are in no step.
COLLECTIVES = {
    "fsdp2 plain no_loader": (_sharded(3, 3), {}),
    "fsdp2 with_evaluation loader": (_sharded(3, 3), {"evaluation/forward all_gather": 9}),
    "fsdp2 with_evaluation no_loader": (_sharded(3, 3), {"all_gather": 9}),
    "fsdp2 accumulating loader": (_sharded(6, 6), {"all_gather": 9}),
    "fsdp2 accumulating no_loader": (_sharded(6, 6), {"all_gather": 9}),
    "fsdp2 unsharding_early no_loader": (_sharded(3, 3), {}),
    "fsdp1 plain loader": (_sharded(1, 0), {}),
    "fsdp1 plain no_loader": (_sharded(1, 0), {}),
    "ddp plain loader": (_REPLICATED, {}),
    "ddp plain no_loader": (_REPLICATED, {}),
}


def _collectives(got, spans):
    return Counter(
        f"{lineage(got, span)} {span.name}".strip()
        for span in spans
        if span.attributes.get("gpu.operation.type") == "collective"
    )


def check_collectives(traced, folder):
    (folder / "ranks").mkdir()
    programs.write_program(
        folder / "ranks",
        "import support.before_torch\nfrom support.distributed_loops import run_cases",
        f"run_cases({list(COLLECTIVES)})",
    )
    got = traced(
        'from support.programs import two_ranks\ntwo_ranks("ranks/app.py")',
        OMP_NUM_THREADS="1",
        **LOOPBACK,
        **UNLIMITED,
    )
    print(got.stderr)

    cases, latest = {}, {}
    for span in in_order(got.spans):
        process = span.resource["process.pid"]
        if span.name in COLLECTIVES:
            latest[process] = cases.setdefault(span.name, {}).setdefault(process, [])
        elif process in latest and lineage(got, span) not in COLLECTIVES:
            latest[process].append(span)

    found, expected = {}, {}
    for name, (last_step, outside) in COLLECTIVES.items():
        expected[name] = [([0, 1, 2], dict(+Counter(last_step)), outside)] * 2
        found[name] = []
        for spans in cases.get(name, {}).values():
            own = [span for span in spans if span.name == "train.step"]
            by_step = [_collectives(got, (s for s in spans if s.trace == t.trace)) for t in own]
            rest = dict(_collectives(got, spans) - sum(by_step, Counter()))
            numbers = [step["gpu.step.number"] for step in own]
            found[name].append((numbers, dict(*by_step[-1:]), rest))
            if found[name][-1] != expected[name][0]:
                print(f"\n{name}: {found[name][-1]}, and not {expected[name][0]}")
                _print_timeline(got, spans)
    assert found == expected
    assert got.dropped == {}


LIGHTNING = """
    import support.before_torch, lightning
    from lightning.pytorch.plugins.environments import LightningEnvironment
    from support.training_loops import *

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = Model()
        def training_step(self, x):
            return self.model(x)
        def validation_step(self, x):
            self.log("loss", self.model(x), batch_size=1)
        def configure_optimizers(self):
            return sgd(*self.parameters())

    class Stream(torch.utils.data.IterableDataset):  # With no length, Lightning reads ahead.
        def __iter__(self):
            return without_loader(3)

    for batches, options in [
        (loader(3), {"max_epochs": 2}),
        (loader(3), {"max_epochs": 1, "val_check_interval": 2, "inference_mode": False}),
        (DataLoader(Stream(), batch_size=None), {"max_epochs": 2}),
    ]:
        with launching():
            lightning.Trainer(
                accelerator=DEVICE, devices=1, plugins=[LightningEnvironment()], logger=False,
                enable_checkpointing=False, enable_progress_bar=False, **options,
            ).fit(Module(), loader(4), batches)
"""


def check_lightning(traced):
    got = traced(LIGHTNING, **UNLIMITED)
    sanity_check, validation = "e" * 2, "e" * 3
    check_batches(
        got, "".join(sanity_check + ("t" * between + validation) * 2 for between in (4, 2, 4))
    )
    assert [phases(got, step) for step in steps(got)] == [ONE_BATCH] * 20


def check_batches(got, expected):
    """Each run of a Model is in a trace of its own: `t` for a step, and `e` for an evaluation."""
    print(got.stderr)
    _print_timeline(got, in_order(got.spans))
    homes = {"t": ("tanh", "train.step/forward"), "e": ("sin", "evaluation/forward")}
    runs = [
        (function, kernel)
        for kernel in in_order(kernels(got))
        for function in ("tanh", "sin")
        if re.search(rf"(\b|\d){function}(_kernel|$)", kernel["gpu.kernel.name"])
    ]
    assert [(name, lineage(got, kernel)) for name, kernel in runs] == [homes[e] for e in expected]
    assert len({kernel.trace for _, kernel in runs}) == len(expected)
    assert len(got.named("evaluation")) == expected.count("e")
    assert got.dropped == {}


def _print_timeline(got, spans):
    for span in spans:
        if span.name != "gpu.work":
            print(f"{(span.start - spans[0].start) // 1000:9} us", lineage(got, span), span.name)
