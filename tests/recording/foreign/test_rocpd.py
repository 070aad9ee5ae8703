import sqlite3
from contextlib import closing

import pytest

from otel_gpu.recording import foreign
from otel_gpu.recording.loader import load
from otel_gpu.recording.reader import RecordingError
from otel_gpu.report import rocpd
from support.foreign import converted, path_of, write_database

STRINGS = [
    "MARKER_CORE_RANGE_API",
    "roctxThreadRangeA",
    "HIP_RUNTIME_API_EXT",
    "hipLaunchKernel",
    "KFD_PAGE_MIGRATE",
    "ROCPROFILER_KFD_PAGE_MIGRATE_PREFETCH",
    "KFD_PAGE_FAULT",
]
CPU, GPU = 0, 2
MIGRATION = (
    '{"kfd": {"start_address": 4096, "end_address": 12288, "src_agent_id": 0, "dst_agent_id": 2}}'
)


def row(event, start, end, **more):
    return {"pid": 9, "tid": 9, "event_id": event, "start": start, "end": end, **more}


@pytest.fixture
def imported(tmp_path):
    shape = {f"workgroup_size_{axis}": size for axis, size in zip("xyz", (256, 1, 1), strict=True)}
    shape |= {f"grid_size_{axis}": size for axis, size in zip("xyz", (1024, 3, 1), strict=True)}
    shape |= {"group_segment_size": 512, "private_segment_size": 0}
    events = [
        (1, 0, '{"message": "solve"}'),
        (2, 2, "{}"),
        (2, None, "{}"),
        (0, 4, MIGRATION),
        (0, 6, '{"kfd": {"agent_id": 2}}'),
    ]
    symbol = {"kernel_name": "_Z3addPf.kd", "display_name": "add", "accum_vgpr_count": 4}
    process = {"command": "/bin/app -n 2", "environment": '{"OMPI_COMM_WORLD_RANK": "6"}'}
    tables = {
        "string": [{"id": id_, "string": text} for id_, text in enumerate(STRINGS)],
        "info_node": [{"id": 1, "hostname": "node"}],
        "info_process": [{"id": 9, "nid": 1, "pid": 9, **process}],
        "info_agent": [
            {"id": CPU, "type": "CPU", "type_index": 0, "product_name": "EPYC"},
            {"id": GPU, "type": "GPU", "type_index": 1, "product_name": "MI300X"},
        ],
        "info_kernel_symbol": [{"id": 8, "arch_vgpr_count": 32, **symbol}],
        "event": [
            {"id": id_, "stack_id": stack, "category_id": category, "extdata": details}
            for id_, (stack, category, details) in enumerate(events)
        ],
        "region": [
            row(0, 100, 900, name_id=1),
            row(1, 200, 210, name_id=3),
            row(3, 320, 330, name_id=5),
            row(4, 340, 350, name_id=6),
        ],
        "kernel_dispatch": [row(2, 300, 400, agent_id=GPU, stream_id=1, kernel_id=8, **shape)],
        "memory_copy": [
            row(None, 500, 600, src_agent_id=GPU, dst_agent_id=CPU, stream_id=1, size=8)
        ],
    }
    named = {f"rocpd_{table}_0001": rows for table, rows in tables.items()}
    got = converted(write_database(tmp_path / "9_results.db", **named), notes := [])
    assert notes == ["9_results.db has no time of day, so its spans are dated 1970"]
    return got


@pytest.fixture
def written(imported, tmp_path):
    recording = load(imported.folder)
    (path := tmp_path / "written.db").write_text("an earlier file")
    rocpd.write(recording, path)
    assert not recording.notes
    return path


def described(got):
    kernel, migration = got.one("add"), got.one("migration host_to_device")
    (process,) = load(got.folder).processes
    return (
        (process.host, process.service, process.pid, process.rank),
        (kernel["hw.name"], kernel["gpu.index"], kernel.end - kernel.start),
        [kernel[f"gpu.kernel.{key}"] for key in ("grid", "block", "registers", "shared_memory")],
        (migration["gpu.migration.trigger"], migration["gpu.transfer.size"]),
        (got.one("memcpy device_to_host")["gpu.transfer.size"], got.total("gpu.page_faults")),
        got.one("solve").end - got.one("solve").start,
    )


def query(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(statement).fetchall()


def test_what_is_read(imported):
    assert path_of(imported, imported.one("add")) == ["solve"]
    assert described(imported) == (
        ("node", "app", 9, 6),
        ("MI300X", 1, 100),
        [[4, 3, 1], [256, 1, 1], 36, 512],
        ("prefetch", 8192),
        (8, 1),
        800,
    )


def test_what_is_written_reads_back_the_same(imported, written):
    assert described(converted(written, [])) == described(imported)


def test_the_views_of_a_written_database(written):
    assert query(written, "SELECT pid, count, size FROM page_migrations") == [(9, 1, 8192)]
    faults = "SELECT type, count FROM page_faults JOIN rocpd_info_agent A ON A.id = agent_id"
    assert query(written, faults) == [("GPU", 1)]
    regions = "rocpd_kernel_dispatch JOIN rocpd_string S ON S.id = region_name_id"
    assert query(written, f"SELECT string, grid_size_x FROM {regions}") == [("solve", 1024)]


def test_operations_without_a_span_are_counted(imported, tmp_path):
    for spans in imported.folder.glob("*.traces.otlp"):
        spans.unlink()
    recording = load(imported.folder)
    rocpd.write(recording, path := tmp_path / "written.db")
    assert "has 0 of 4 operations" in recording.notes[-1]
    assert query(path, "SELECT value FROM rocpd_metadata WHERE tag LIKE '%left_out'") == [("4",)]


def test_a_folder_that_does_not_exist(imported, tmp_path):
    with pytest.raises(RecordingError, match="cannot be written: No such file or directory"):
        rocpd.write(load(imported.folder), tmp_path / "missing/written.db")


def test_a_later_schema_is_refused(tmp_path):
    tables = {"rocpd_kernel_dispatch": [{"start_id": 1}], "rocpd_timestamp": [{"id": 1}]}
    with pytest.raises(RecordingError, match="version 4 of ROCm's schema"):
        foreign.convert(write_database(tmp_path / "a.db", **tables), tmp_path, print)
