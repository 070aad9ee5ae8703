"""Real PyTorch, on the GPU if there is one, and otherwise launching on the fake CUDA."""

import mmap
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import programs
from support.steps import in_order, kernels

pytestmark = [pytest.mark.usefixtures("needs_pytorch"), pytest.mark.slow]

ON = {"OTEL_GPU_OPERATIONS": " True"}
MODEL = """
    import copy, threading, support.before_torch, torch.utils.checkpoint
    from torch import nn
    from support.torch_device import DEVICE, spin
    class Block(nn.Module):
        def forward(self, x):
            return torch.ops.test.spin(x)  # block
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(Block(), copy.deepcopy(nn.Sequential(Block())))
        def forward(self, x):
            return torch.ops.test.spin(self.layers(x))  # net
    net, x = Net(), torch.ones(4, device=DEVICE, requires_grad=True)
"""


def spins(got, owner):
    found = [k for k in kernels(got) if "spin_kernel" in k.name and got.owner(k) == owner]
    return in_order(found)


def facts(spans, *keys):
    return [tuple(span.attributes.get(key) for key in keys) for span in spans]


def test_kernels_name_their_operator_module_and_line(traced, tmp_path):
    got = traced(
        MODEL,
        """
        with span("forward"):
            y = net(x)
        with span("backward"):
            y.sum().backward()
        with span("no module"):
            torch.ops.test.spin(x.detach())  # top
        with span("no operator"):
            spin()
        with span("again"):
            torch.utils.checkpoint.checkpoint(net, x, use_reentrant=True).sum().backward()
        with span("passing"):
            for index in range(50):  # Each is likely to get the address of the last.
                type(f"Größe{index}", (Block,), {})()(x)
        net.layers[1].append(Block())
        with span("added"):
            net(x)
        with span("after an error"):
            try:
                torch.mm(x, x)
            except RuntimeError:
                spin()
        import otel_gpu, weakref
        otel_gpu.pause()
        (model := Block())(x)
        print(len(weakref.getweakrefs(model)))  # We keep one to each module that we have named.
        otel_gpu.resume()
        with span("resumed"):
            model(x)
        print(len(weakref.getweakrefs(model)))
    """,
        **ON,
    )
    source = (tmp_path / "app.py").read_text().splitlines()
    line = {text.rpartition("# ")[2]: number for number, text in enumerate(source, 1)}
    keys = "gpu.operator.module", "code.function.name", "code.line.number"
    places = [
        ("Net.layers.0", "Block.forward", line["block"]),
        ("Net.layers.1.0", "Block.forward", line["block"]),
        ("Net", "Net.forward", line["net"]),
    ]
    forward, backward = spins(got, "forward"), spins(got, "backward")
    assert facts(forward, *keys) == places
    assert facts(backward, *keys) == places[::-1]
    assert {span["code.file.path"] for span in forward + backward} == {str(tmp_path / "app.py")}
    assert {span["gpu.operator.name"] for span in backward + spins(got, "no module")} == {
        "test::spin"
    }
    assert facts(forward, "gpu.operator.backward_node") == [(None,)] * 3
    assert all("Backward" in span["gpu.operator.backward_node"] for span in backward)
    assert facts(spins(got, "no module"), *keys) == [(None, "<module>", line["top"])]
    assert facts(spins(got, "again"), *keys) == places + places + places[::-1]
    assert facts(spins(got, "passing"), keys[0]) == [(f"Größe{index}",) for index in range(50)]
    assert facts(spins(got, "added"), keys[0])[2] == ("Net.layers.1.1",)
    for owner in "no operator", "after an error":
        assert facts(spins(got, owner), "gpu.operator.name", *keys) == [(None,) * 4]
    assert got.stdout == "0\n1\n"
    assert facts(spins(got, "resumed"), keys[0]) == [("Block",)]
    assert got.stderr == ""


def test_threads_keep_their_own_and_run_on_when_tracing_stops(traced):
    got = traced(
        MODEL,
        """
        def work(name, started):
            model = type(name, (Block,), {})()
            with span(name):
                for _ in range(20):
                    model(x).sum().backward()
            started.set()
            while not done.is_set():  # Each new module needs the GIL for its name.
                nn.ReLU()(torch.ones(4))
        done = threading.Event()
        for name in "ABC":
            started = threading.Event()
            threading.Thread(target=work, args=[name, started]).start()
            started.wait()
        import otel_gpu
        otel_gpu.GPUInstrumentor().uninstrument()
        assert not any(otel_gpu._native.reading_frames() or time.sleep(0.001) for _ in range(20))
        done.set()
    """,
        **ON,
    )
    for name in "ABC":
        assert set(facts(spins(got, name), "gpu.operator.module")) == {(name,)}


def test_an_unknown_release_gets_one_line(traced):
    got = traced(
        """
        from otel_gpu.frameworks.pytorch import internals
        internals._NEWEST = (2, 3)
    """,
        MODEL,
        "with span('forward'): net(x)",
        **ON,
    )
    assert facts(spins(got, "forward"), "gpu.operator.name") == [(None,)] * 3
    assert got.stderr.startswith("otel-gpu: operators are not traced: ")
    assert got.stderr.count("\n") == 1


def test_pytorch_has_the_name_by_which_we_know_its_backward_threads():
    library = Path(find_spec("torch").origin).parent / "lib/libtorch_cpu.so"
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        assert content.find(b"pt_autograd_") > 0


def test_our_declarations_match_pytorchs_header():
    headers = Path(find_spec("torch").origin).parent / "include"
    assert (headers / "ATen/record_function.h").exists()
    flags = "-std=c++20", "-fsyntax-only", "-fno-access-control", "-w", "-Icpp", f"-I{headers}"
    programs.run(["c++", *flags, "tests/abi/torch_layout.cpp"], cwd=programs.ROOT)
