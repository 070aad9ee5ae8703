import gzip
import json
import random

import pytest

from otel_gpu.recording import foreign
from otel_gpu.recording.foreign import json_stream, recorder
from otel_gpu.recording.loader import load
from otel_gpu.recording.reader import RecordingError
from support.foreign import BASE_TIME, converted, event, kineto, launch, path_of, write_kineto

AUTOGRAD_THREAD = 2
TRAINING = [
    event("user_annotation", "ProfilerStep#41", 100, 900),
    event("user_annotation", "enumerate(DataLoader)#_Iter.__next__", 100, 50),
    *launch("Memcpy HtoD (Pageable -> Device)", 110, 120, 20, category="gpu_memcpy", bytes=4096),
    event("user_annotation", "forward", 200, 100),
    event("cpu_op", "aten::linear", 205, 20),
    event("cpu_op", "aten::addmm", 208, 10),
    *launch("sgemm", 210, 220, 100.001, grid=[4, 2, 1], block=[128, 1, 1]),
    event("user_annotation", "loss.backward", 400, 200),
    event("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 410, 50, AUTOGRAD_THREAD),
    *launch("dgrad", 420, 430, 200, AUTOGRAD_THREAD),
    event("user_annotation", "nccl:all_reduce", 500, 20, AUTOGRAD_THREAD),
    *launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL(int)", 510, 600, 100, AUTOGRAD_THREAD),
    *launch("of_another_thread", 520, 700, 10, tid=3),
    event("cuda_runtime", "cudaStreamSynchronize", 610, 100, correlation=610),
    event("kernel", "launched_earlier", 50, 5, device=0, correlation=9),
    event("gpu_user_annotation", "forward", 220, 100),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.json"


@pytest.fixture
def training(path):
    shuffled = random.Random(0).sample(TRAINING, len(TRAINING))
    devices = [{"id": 0, "name": "NVIDIA A100"}]
    job = {"rank": 3, "world_size": 8}
    return converted(write_kineto(path, shuffled, deviceProperties=devices, distributedInfo=job))


def kernels(count):
    return [each for at in range(1, count + 1) for each in launch(f"k{at}", 10 * at, 10 * at, 2)]


def test_work_hangs_under_the_annotations_around_its_launch(training):
    operations = [span for span in training.spans if "gpu.operation.type" in span.attributes]
    assert {span.name: path_of(training, span) for span in operations} == {
        "memcpy host_to_device": ["ProfilerStep", "data"],
        "sgemm": ["ProfilerStep", "forward"],
        "dgrad": ["ProfilerStep", "loss.backward"],
        "all_reduce": ["ProfilerStep", "loss.backward", "nccl:all_reduce"],
        "sync stream": ["ProfilerStep"],
        "of_another_thread": [],
        "launched_earlier": [],
    }


def test_a_step_has_its_number_and_its_split(training):
    step = training.one("ProfilerStep")
    assert (step["gpu.range.kind"], step["gpu.step.number"]) == ("step", 41)
    work = training.work("ProfilerStep")
    parts = [work[f"gpu.step.{part}_time"] for part in ("compute", "communication", "copy", "idle")]
    assert parts == pytest.approx([310.001e-6, 70e-6, 20e-6, 499.999e-6])
    assert work["gpu.sync.time"] == pytest.approx(100e-6)


def test_what_carries_over(training):
    kernel = training.one("sgemm")
    assert (kernel.start, kernel.end) == (BASE_TIME + 220_000, BASE_TIME + 320_001)
    assert kernel.attributes.items() >= {
        "hw.name": "NVIDIA A100",
        "gpu.stream.id": 7,
        "gpu.kernel.grid": [4, 2, 1],
        "gpu.kernel.block": [128, 1, 1],
        "gpu.operator.name": "aten::addmm",
        "gpu.queue.time": 10e-6,
    }.items()  # fmt: skip
    copy = training.one("memcpy host_to_device")
    assert (copy["gpu.transfer.size"], copy["gpu.transfer.pageable"]) == (4096, True)
    (process,) = load(training.folder).processes
    assert (process.rank, process.pid, process.resource["gpu.world_size"]) == (3, 77, 8)
    assert (process.start, process.end) == (BASE_TIME + 50_000, BASE_TIME + 1_000_000)


def test_a_collective_has_its_size_and_group_though_the_rank_comes_last(path):
    details = {
        "Collective name": "_allgather_base",
        "In msg nelems": 100,
        "Out msg nelems": 200,
        "dtype": "BFloat16",
        "Group size": 2,
        "Process Group Ranks": "[1, 5]",
        "Seq": 12,
    }
    trace = kineto(launch("ncclDevKernel_Generic(int)", 1, 2, 3, **details))
    path.write_text(json.dumps({**trace, "distributedInfo": {"rank": 5, "world_size": 8}}))
    gather = converted(path).one("all_gather")
    keys = "size", "data_type", "rank", "ranks", "sequence"
    assert [gather[f"gpu.collective.{key}"] for key in keys] == [400, "bfloat16", 1, 2, 12]


def test_a_wait_is_for_the_device_that_its_thread_last_used(path):
    events = [*launch("a", 10, 11, 1, device=4), *launch("b", 30, 31, 1, device=6)]
    events += [event("cuda_runtime", "cudaDeviceSynchronize", at, 1) for at in (20, 40)]
    waits = sorted(
        converted(write_kineto(path, events)).named("sync device"), key=lambda s: s.start
    )
    assert [wait["gpu.index"] for wait in waits] == [4, 6]


def test_microseconds_since_1970_keep_their_nanoseconds(path):
    text = json.dumps(kineto(launch("k", 1, 2, 0.5), baseTimeNanoseconds=0))
    path.write_text(text.replace('"ts": 2', '"ts": 1712195495519689.047').replace("X", "i", 1))
    kernel = converted(path).one("k")
    assert (kernel.start, kernel.end) == (1712195495519689047, 1712195495519689547)


def test_times_that_a_live_run_would_refuse_are_counted_exactly(path):
    hour = 3600 * 10**6
    events = [*launch("long", 1, 2, hour), *launch("queued", 3, 2 * hour, 5)]
    events += launch("before_its_launch", 4 * hour, 3 * hour, 7)
    events += [*launch("untimed", 5, 0, 0), *launch("reversed", 6, 9, -1)]
    got = converted(write_kineto(path, events))
    assert got.total("gpu.busy.time") == pytest.approx(3600.000012, abs=1e-9)
    assert (got.total("gpu.kernel.launches"), got.dropped) == (3, {"invalid_time": 2})


@pytest.mark.parametrize("block", [1, 97, 1000])
@pytest.mark.parametrize(
    "encode",
    [
        lambda trace: json.dumps(trace, indent=2).encode(),
        lambda trace: gzip.compress(json.dumps(trace, separators=",:").encode()),
        lambda trace: json.dumps({**trace, "after": [{"a": 1}, {"b": 2}] * 30}).encode("utf-8-sig"),
        lambda trace: json.dumps(trace).encode().replace(b"STACK", b"a\tb\n\xff"),
    ],
    ids=["indented", "gzipped", "marked, with a trailer", "unescaped"],
)
def test_any_layout_and_any_cut_between_blocks_give_the_same_spans(
    path, monkeypatch, block, encode
):
    awkward = event("python_function", 'STACK "}, {"', 1, 1, nested=[{"a": 1}, {"b": [{}, {}]}])
    events = [awkward, *kernels(3), awkward]
    expected = converted(write_kineto(path, events)).spans
    monkeypatch.setattr(json_stream, "BLOCK_BYTES", block)
    path.write_bytes(encode(kineto(events)))
    assert converted(path).spans == expected
    assert len(expected) == 4


def test_an_array_of_events_by_itself(path):
    path.write_text(json.dumps(kernels(3)))
    got = converted(path, notes := [])
    assert got.total("gpu.kernel.launches") == 3
    assert notes == ["trace.json has no time of day, so its spans are dated 1970"]


def test_other_content_gets_other_ids(path):
    first, second = (converted(write_kineto(path, kernels(n))).spans for n in (1, 2))
    assert not {span.id for span in first} & {span.id for span in second}


def test_a_file_that_is_cut_off_keeps_each_whole_event(path):
    text = json.dumps(kineto(kernels(3)))
    last = text.index('"k3"')
    for length, whole in (last - 50, 2), (last + 2, 2), (len(text) - 3, 2), (len(text) - 2, 3):
        path.write_text(text[:length])
        assert converted(path, notes := []).total("gpu.kernel.launches") == whole
        assert [note.partition(";")[0] for note in notes] == ["trace.json is cut off"]


def test_a_gzip_stream_that_is_cut_off(path):
    packed = gzip.compress(json.dumps(kineto(kernels(500))).encode())
    path.write_bytes(packed[: len(packed) // 2])
    assert 100 < converted(path, notes := []).total("gpu.kernel.launches") < 400
    assert "is cut off" in notes[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"k2"', "k2", "is damaged: it is not JSON after byte"),
        ('"dur": 2', '"dur": []', "is damaged: an event is not as PyTorch writes them"),
        ('"ts": 20', '"ts": null', "is damaged: an event's time is not a number"),
        ('"kernel"', '"cpu_op"', "has no kernels or copies"),
    ],
)
def test_damage_is_named(path, tmp_path, old, new, message):
    path.write_text(json.dumps(kineto(kernels(3))).replace(old, new))
    with pytest.raises(RecordingError, match=message):
        foreign.convert(path, tmp_path, print)


def test_reading_stops_soon_after_damage(path, monkeypatch):
    monkeypatch.setattr(json_stream, "BLOCK_BYTES", 100)
    monkeypatch.setattr(json_stream, "_LONGEST_EVENT", 1000)
    path.write_text(json.dumps(kineto(kernels(100))).replace('"k2"', "k2"))
    with path.open("rb") as file:
        with pytest.raises(ValueError, match="it is not JSON after byte"):
            list(json_stream.EventStream(file, dict))
        assert file.tell() < 2000


def test_a_long_trace_is_budgeted_and_says_so(path, monkeypatch):
    monkeypatch.setattr(recorder, "MOST_UNBUDGETED", 1000)
    write_kineto(path, kernels(1200))
    got = converted(path, notes := [])
    assert got.total("gpu.kernel.launches") == 1200 > len(got.operations)
    assert "OTEL_GPU_MAX_SPANS_PER_TRACE=0" in notes[0]
    monkeypatch.setenv("OTEL_GPU_MAX_SPANS_PER_TRACE", "0")
    assert len(converted(path).operations) == 1200


def test_files_of_one_name_share_a_recording(tmp_path):
    for rank in range(2):
        (folder := tmp_path / f"rank{rank}").mkdir()
        write_kineto(folder / "trace.json", kernels(1), distributedInfo={"rank": rank})
    assert [process.rank for process in load(tmp_path).processes] == [0, 1]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b'{"name": "settings", "schemaVersion": 1}',
        b'{"displayTimeUnit":"ns","traceEvents":[{"ph":"X","name":"of another program"}]}',
        gzip.compress(b"a log", mtime=0),
        b"\x1f\x8bnot gzip after all",
        b"\n\nplain text",
    ],
)
def test_other_files_are_not_foreign(path, content):
    path.write_bytes(content)
    assert not foreign.is_foreign(path)
    assert not foreign.is_foreign(path.parent)
