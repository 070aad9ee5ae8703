import pytest

from otel_gpu.recording import foreign
from otel_gpu.recording.foreign.activity import Numbering
from otel_gpu.recording.foreign.xplane_messages import message_class
from otel_gpu.recording.reader import RecordingError
from support.foreign import BASE_TIME, converted, path_of

KERNEL = "regs:32 static_shared:8 dynamic_shared:16 grid:4,1,1 block:128,1,1 occ_pct:50"


def plane(name, lines=(), **own_stats):
    """A line is its id, its name and its events: a name, a start, a duration and stats."""
    made, events, stats = message_class("Plane")(name=name), Numbering(), Numbering()

    def add_stats(holder, values):
        for key, value in values.items():
            field = "str_value" if isinstance(value, str) else "uint64_value"
            holder.stats.add(metadata_id=stats[key], **{field: value})

    add_stats(made, own_stats)
    for id_, line_name, its_events in lines:
        line = made.lines.add(id=id_, name=line_name, timestamp_ns=1000)
        for event_name, start, duration, values in its_events:
            times = {"offset_ps": start * 1000, "duration_ps": duration * 1000}
            add_stats(line.events.add(metadata_id=events[event_name], **times), values)
    for table, names in (made.event_metadata, events), (made.stat_metadata, stats):
        for text, key in names.items():
            table.add(key=key).value.name = text
    return made.SerializeToString()


@pytest.fixture
def path(tmp_path):
    """As on ROCm with several GPUs: a pool runs the module, and its calls have their own line."""
    launched = {"correlation_id": 5, "hlo_op": "fusion.1"}
    kernel = "fusion_1", 300, 50, {**launched, "kernel_details": KERNEL, "name": "jit(f)/add"}
    copy = "MemcpyH2D", 10, 5, {"memcpy_details": "kind_src:pinned kind_dst:device size:64"}
    python = [
        ("train", 100, 500, {"step_num": 0}),
        ("$train.py:10 loop", 105, 400, {}),
        ("mine", 110, 300, {}),
        ("PjitFunction(f)", 120, 200, {}),
        ("ParseArguments", 121, 5, {}),
    ]
    pool = [("jit_f:XLA GPU module", 150, 100, {}), ("fusion.1", 160, 30, {})]
    calls = [("hipModuleLaunchKernel", 170, 5, launched)]
    planes = [
        plane(
            "/device:GPU:1", [(1, "Stream #14(Compute)", [kernel, copy]), (2, "XLA Ops", [kernel])]
        ),
        plane("/host:CPU", [(1, "python", python), (2, "pool", pool), (3, "Host Threads", calls)]),
        plane("Task Environment", profile_start_time=BASE_TIME),
    ]
    path = tmp_path / "host.xplane.pb"
    path.write_bytes(message_class("Space")(planes=planes).SerializeToString())
    return path


def test_a_kernel_hangs_under_its_step_annotation_and_module(path):
    got = converted(path)
    kernel = got.one("fusion_1")
    assert path_of(got, kernel) == ["train", "mine", "jit_f"]
    assert got.one("train")["gpu.step.number"] == 0
    assert (kernel.start, kernel.end) == (BASE_TIME + 1300, BASE_TIME + 1350)
    keys = "index", "stream.id", "kernel.shared_memory", "operator.name", "operator.module"
    assert [kernel[f"gpu.{key}"] for key in keys] == [1, 14, 24, "fusion.1", "jit(f)/add"]
    copy = got.one("memcpy host_to_device")
    assert (copy["gpu.transfer.size"], copy["gpu.transfer.pageable"]) == (64, False)


def test_a_file_that_is_cut_off(path, tmp_path):
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(RecordingError, match="is damaged: it is cut off"):
        foreign.convert(path, tmp_path, print)
