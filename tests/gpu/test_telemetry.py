"""NVIDIA's values against nvidia-smi's. Run with -s to see both."""

import json
import subprocess

import pytest
from devices.helpers import latest, metrics_of, monitor, values, wait_for

pytestmark = pytest.mark.alone

MIB = 1 << 20
# Our name: nvidia-smi's field, its unit in ours, and how far outside its readings we may be.
FIELDS = {
    "hw.gpu.utilization general": ("utilization.gpu", 0.01, 0.25),
    "hw.gpu.memory.usage": ("memory.used", MIB, 16 * MIB),
    "hw.gpu.memory.limit": ("memory.total", MIB, MIB),
    "hw.power": ("power.draw", 1, 60),
    "hw.power.limit": ("enforced.power.limit", 1, 0.01),
    "hw.temperature gpu": ("temperature.gpu", 1, 4),
    "hw.temperature memory": ("temperature.memory", 1, 4),
    "hw.gpu.clock.frequency compute": ("clocks.sm", 1e6, 250e6),
    "hw.gpu.clock.frequency memory": ("clocks.mem", 1e6, 1e6),
}
QUERY = [
    "nvidia-smi",
    "--format=csv,noheader,nounits",
    "--query-gpu=uuid," + ",".join(field for field, *_ in FIELDS.values()),
]
PROCESSES = ["nvidia-smi", "--format=csv,noheader,nounits", "--query-compute-apps=pid,used_memory"]


def rows(output):
    """By the first column, as numbers, with None for what nvidia-smi does not know."""
    lines = ([cell.strip() for cell in line.split(",")] for line in output.splitlines())
    return {key: [float(c) if c[:1].isdigit() else None for c in cells] for key, *cells in lines}


def differences(device, ours, *outputs):
    """`outputs` are nvidia-smi's, from just before and just after our reading."""
    print(f"\n{device}")
    wrong = []
    for column, (name, (_, unit, slack)) in enumerate(FIELDS.items()):
        theirs = [n * unit for out in outputs if (n := rows(out)[device][column]) is not None]
        print(f"  {name:34} {ours.get(name)!s:>16}   nvidia-smi {theirs}")
        if name in ours and theirs:
            if not min(theirs) - slack <= ours[name] <= max(theirs) + slack:
                wrong.append(name)
        elif name in ours or any(theirs):
            wrong.append(name)
    print("  the rest:", {name: value for name, value in ours.items() if name not in FIELDS})
    return wrong


def test_a_traced_program_agrees_with_nvidia_smi(traced):
    got = traced(f"""
        import json, subprocess, threading, torch, otel_gpu
        x = torch.randn(4096, 4096, device="cuda")
        host = torch.empty(64 << 20, dtype=torch.uint8, pin_memory=True)
        copy = torch.empty_like(host, device="cuda")
        done = threading.Event()
        def step():
            torch.mm(x, x)
            copy.copy_(host, non_blocking=True)
            torch.cuda.synchronize()
        def load():
            while not done.is_set():
                step()
        step()
        otel_gpu.flush()
        thread = threading.Thread(target=load)
        thread.start()
        try:
            time.sleep(2.5)  # Power and utilisation are averages over up to a second.
            ask = lambda command: subprocess.check_output(command, text=True)
            before = ask({QUERY!r})
            began = time.time_ns()
            otel_gpu.flush()
            ended = time.time_ns()
            after, processes = ask({QUERY!r}), ask({PROCESSES!r})
            print(json.dumps([before, after, processes, os.getpid(), began, ended]))
        finally:
            done.set()
            thread.join()
    """)
    before, after, processes, pid, began, ended = json.loads(got.stdout.splitlines()[-1])
    (device,) = {span["hw.id"] for span in got.named("gpu.work")}
    energy = [point for _, point in got.history("hw.energy") if point.time_unix_nano < ended][-1]
    # Requests arrive in order: one from each flush, and one from the exit.
    ours = values(metrics_of(got.metrics[1]), device)
    wrong = differences(device, ours, before, after)
    own = rows(processes).get(str(pid), [None])[0]
    seconds = (energy.time_unix_nano - energy.start_time_unix_nano) / 1e9
    print(f"  this process: {ours.get('hw.gpu.process.memory.usage')} By; nvidia-smi {own} MiB")
    print(f"  energy: {ours['hw.energy']:.1f} J in {seconds:.2f} s; flush {ended - began:,} ns")
    print(f"  stderr: {got.stderr!r}")

    assert not wrong
    assert ours.get("hw.gpu.process.memory.usage") == (own and pytest.approx(own * MIB, rel=0.02))
    assert ours["hw.energy"] / seconds == pytest.approx(ours["hw.power"], rel=0.5)
    assert ours["hw.status ok"] + ours["hw.status degraded"] == 1
    assert "otel-gpu:" not in got.stderr


def test_monitor_agrees_with_nvidia_smi(receiver):
    data = receiver.data
    with monitor("--interval", "0.3", **receiver.environ) as process:
        wait_for(lambda: data.metrics, seconds=15)
        before = subprocess.check_output(QUERY, text=True)
        seen = len(data.metrics)
        wait_for(lambda: len(data.metrics) >= seen + 2, seconds=5)
        ours = {device: latest(data, device) for device in rows(before)}
        after = subprocess.check_output(QUERY, text=True)
    wrong = {device: differences(device, ours[device], before, after) for device in ours}
    print(f"  stderr: {process.err!r}")
    assert wrong == {device: [] for device in rows(before)}
    assert process.err.count("\n") == 1
