import json
import sys

import pytest
from devices.helpers import monitor, wait_for
from doubles import nvml
from report.recordings import record_under_launcher

from support import programs

REFUSED = {"FAKE_CUPTI_NO_UNIFIED_MEMORY": "1"}
UPLOAD = "cuda.page(cuda.MOVE_TO_DEVICE, 4096, device=1)"


@pytest.fixture
def unified_memory(report, tmp_path):
    def run():
        out = tmp_path / "résumé" / "new folder"
        report("--unified-memory", out)
        text, data = (out / f"unified_memory.{kind}" for kind in ("txt", "json"))
        lines = [" ".join(line.split()) for line in text.read_text().splitlines()]
        return lines, json.loads(data.read_text())

    return run


def test_processes_are_summed(record, unified_memory):
    record("""
        import otel_gpu
        cuda.page(cuda.GPU_FAULT, 3, times=10, device=1)
        cuda.page(cuda.MOVE_TO_DEVICE, 4096, cause=cuda.BY_FAULT, device=1, times=2)
        otel_gpu.flush()
        cuda.page(cuda.MOVE_TO_HOST, 8192, cause=cuda.BY_EVICTION, device=1)
    """)
    record("""
        cuda.page(cuda.CPU_FAULT, times=4), cuda.page(cuda.THRASHING, times=2)
        cuda.page(cuda.MOVE_TO_DEVICE, 2 << 20, cause=cuda.BY_USER, device=1, duration=98_000)
        cuda.page(cuda.MOVE_TO_PEER, 65536, cause=cuda.BY_SPECULATION)
    """)
    lines, data = unified_memory()
    first, second = data["devices"]
    assert [second[f"device_{key}"] for key in ("id", "name", "uuid")] == [
        1,
        "Fake H100",
        nvml.SECOND,
    ]
    assert second["migrations"]["host_to_device"] == {
        "count": 3,
        "avg_size_bytes": pytest.approx(2_105_344 / 3),
        "min_size_bytes": 4096,
        "max_size_bytes": 2 << 20,
        "total_size_bytes": 2_105_344,
        "total_time_ns": 100_000,
        "migration_throughput_gbps": pytest.approx(21.05344),
    }
    assert set(second["migrations"]["device_to_device"].values()) == {0}
    assert first["migrations"]["device_to_device"]["total_size_bytes"] == 65536
    assert data["summary"] == {
        "status": "on",
        "total_page_faults": 34,
        "gpu_page_faults": 30,
        "cpu_page_faults": 4,
        "thrashing_events": 2,
        "xnack_enabled": None,
        "migration_triggers": {
            "gpu_page_fault": 2,
            "cpu_page_fault": 0,
            "prefetch": 1,
            "ttm_eviction": 1,
            "unknown": 0,
            "speculation": 1,
            "access_counters": 0,
        },
    }
    assert len(set(data["process_ids"])) == 2
    assert [note.endswith("its runs are summed") for note in data["notes"]] == [True]
    assert set(lines) >= {
        'Device "Fake H100 (1)"',
        "3 685.3333KB 4.0000KB 2.0000MB 2.0078MB 100.0000us 21.05 GB/s Host To Device",
        "Total Page Faults: 34",
        "GPU page fault: 2",
    }


def test_a_run_with_only_faults(record, unified_memory):
    record("cuda.page(cuda.GPU_FAULT, times=100)")
    lines, data = unified_memory()
    assert (data["devices"], data["summary"]["total_page_faults"]) == ([], 100)
    assert lines[:2] == [
        f"=={data['process_ids'][0]}== Unified Memory profiling result:",
        "Total Page Faults: 100",
    ]


def test_unavailable_is_not_zero(record, unified_memory):
    record("cuda.kernel()", **REFUSED)
    lines, data = unified_memory()
    summary = data["summary"]
    assert (summary.pop("status"), lines[1]) == ("unavailable", "Total Page Faults: unavailable")
    assert {*summary.pop("migration_triggers").values(), *summary.values()} == {None}

    record("cuda.kernel()")
    lines, data = unified_memory()
    assert (data["summary"]["status"], data["summary"]["total_page_faults"]) == ("partial", 0)
    assert lines[-1].startswith("Note: unified memory was unavailable to ")


def test_a_monitor_is_not_a_process_that_went_unmeasured(
    record, report, unified_memory, folder, tmp_path
):
    with monitor(OTEL_GPU_OUTPUT=str(folder), **nvml.environ(tmp_path)):
        wait_for(folder.exists)
    assert "Dropped: nothing" not in report().stdout
    assert unified_memory()[1]["summary"]["status"] == "unavailable"

    record("cuda.page(cuda.GPU_FAULT)")
    assert "Dropped: nothing" in report().stdout
    _, data = unified_memory()
    assert (data["summary"]["status"], len(data["process_ids"])) == ("on", 1)


def test_with_no_spans_a_device_is_named_by_its_telemetry(record, unified_memory, folder, tmp_path):
    record(UPLOAD, OTEL_TRACES_SAMPLER="always_off")
    assert unified_memory()[1]["devices"][0]["device_name"] == nvml.SECOND
    record_under_launcher(
        folder, UPLOAD, OTEL_TRACES_SAMPLER="always_off", **nvml.environ(tmp_path)
    )
    assert unified_memory()[1]["devices"][0]["device_name"] == "Fake H100"


def test_a_folder_that_cannot_be_made_gets_one_line(record, report, tmp_path):
    record(UPLOAD)
    (tmp_path / "file").touch()
    (line,) = report("--unified-memory", tmp_path / "file", exit_code=1).stderr.splitlines()
    assert line.endswith("file: File exists")


@pytest.mark.parametrize(
    ("arguments", "collected"),
    [
        (["tests/gpu", "-k", "test_managed_memory_on_this_gpu"], False),
        (["tests/gpu/test_unified_memory.py", "tests/gpu/test_frameworks.py"], False),
        (["tests/gpu/test_unified_memory.py::test_managed_memory_on_this_gpu"], True),
    ],
)
def test_the_hardware_test_is_collected_only_by_its_full_name(arguments, collected):
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", *arguments]
    nothing_collected = 5 if "-k" in arguments else 0
    listed = programs.run(command, cwd=programs.ROOT, exit_code=nothing_collected).stdout
    assert ("::test_managed_memory_on_this_gpu" in listed) == collected
