"""A disk with no room, and every other way in which a recording loses something."""

import json
import shutil
import stat
import subprocess

import pytest
from cli.helpers import NATIVE
from devices.helpers import COMMAND
from report.recordings import by, record, run_command, tables

from support import programs
from support.otlp import Data

REQUESTS = """
    def requests(count):
        for _ in range(count):
            with span("request", attributes={"prompt": "x" * 20_000}):
                cuda.kernel("gemm")
            trace.get_tracer_provider().force_flush(), otel_gpu.flush()
"""
LIMIT_FILES = """
    import resource
    def limit_files(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
"""


def losses(folder):
    return {row["reason"]: row["count"] for row in tables(folder)["dropped"]}


def launches(folder):
    return by("kernel", tables(folder)["kernels"])["gemm"]["count"]


@pytest.fixture
def on_small_disk(tmp_path):
    """Runs a program that records on a disk of 1 MiB. Returns a copy, and what it printed."""
    (disk := tmp_path / "disk").mkdir()
    mounted = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=1m small "$0" && "$@"', disk]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], check=False).returncode:
        pytest.skip("needs the right to mount a tmpfs")

    def run(source):
        prelude = "import otel_gpu, shutil\nfrom support import fake_cuda as cuda\ncuda.init()"
        programs.write_program(tmp_path, prelude, REQUESTS, source)
        script = (
            f"{programs.LAUNCHER} --gpu --gpu_output disk/out python app.py && cp -r disk/out ."
        )
        return tmp_path / "out", programs.run([*mounted, "sh", "-c", script], cwd=tmp_path)

    return run


def test_spans_stop_before_a_disks_last_space_and_totals_go_on(on_small_disk):
    folder, process = on_small_disk("requests(150), print(shutil.disk_usage('disk').free)")
    assert int(process.stdout) > 2**20 * 0.05
    assert process.stderr.count("its disk is nearly full") == 1
    kept, lost = Data.from_recording(folder), losses(folder)
    assert launches(folder) == 150
    assert len(kept.named("request")) + lost["spans_unwritten"] == 150 > len(kept.named("request"))
    assert len(kept.named("gemm")) + len(kept.named("gpu.work")) + lost["export_failed"] == 300


def test_on_a_disk_that_another_fills_old_spans_make_room_for_totals(on_small_disk):
    folder, _ = on_small_disk("""
        requests(10)
        with open("disk/checkpoint", "wb", buffering=0) as file:
            assert file.write(bytes(2**20)) < 2**20
        requests(10)
    """)
    assert (launches(folder), losses(folder)["spans_removed"]) == (20, 30)


def test_totals_outlast_a_limit_on_the_size_of_files(tmp_path):
    record(tmp_path, LIMIT_FILES + REQUESTS + "    limit_files(50_000), requests(30)")
    kept = len(Data.from_recording(tmp_path).named("request"))
    assert (launches(tmp_path), kept + losses(tmp_path)["spans_unwritten"]) == (30, 30)
    assert kept < 3


def test_such_a_limit_sends_a_program_no_signal(tmp_path):
    script = f"ulimit -f 40; exec {NATIVE} init kernels=300 flush kernels=300"
    programs.run([COMMAND, "run", "-o", tmp_path, "sh", "-c", script])
    assert tables(tmp_path)["kernels"][0]["count"] == 600
    assert losses(tmp_path)["export_failed"] > 300


def test_losses_are_known_even_if_nothing_more_can_be_written(tmp_path):
    record(tmp_path, LIMIT_FILES + REQUESTS + "    requests(2), limit_files(0), requests(5)")
    lost = losses(tmp_path)
    assert (lost["export_failed"], lost["spans_unwritten"], launches(tmp_path)) == (10, 5, 2)
    assert lost["points_unwritten"] > 0
    report = run_command("report", tmp_path)
    assert "Dropped: nothing" not in report.stdout
    assert "could not write its latest totals" in report.stderr
    assert "lost 5 spans of the program's own" in run_command("diff", tmp_path, tmp_path).stderr


def test_totals_catch_up_once_they_can_be_written(tmp_path):
    steps = "    requests(2), limit_files(0), requests(5), limit_files(-1), requests(1)"
    record(tmp_path, LIMIT_FILES + REQUESTS + steps)
    gemm = tables(tmp_path)["kernels"][0]
    assert (gemm["count"], gemm["p50"], losses(tmp_path)["spans_unwritten"]) == (8, 1e-6, 5)
    assert {path.suffix for path in tmp_path.iterdir()} == {".otlp"}


def test_a_process_that_could_write_nothing_is_named(tmp_path):
    record(tmp_path, LIMIT_FILES + REQUESTS + "    limit_files(0), requests(3)")
    assert "3 spans_unwritten" in run_command("report", tmp_path, exit_code=1).stderr


def test_spans_that_overflow_the_sdks_queue_are_counted(on_fake_cuda, tmp_path):
    got = on_fake_cuda(
        """
        cuda.kernel("gemm")
        for _ in range(100):
            with span("request"):
                pass
        """,
        OTEL_GPU_OUTPUT="out",
        OTEL_TRACES_EXPORTER="none",
        OTEL_BSP_MAX_QUEUE_SIZE="30",
        OTEL_BSP_SCHEDULE_DELAY="1000000",
    )
    assert len(Data.from_recording(tmp_path / "out").named("request")) == 30
    assert losses(tmp_path / "out") == {"sdk_queue_full": 70}
    assert got.stderr.endswith("dropped: 70 sdk_queue_full\n")
    assert "Queue" not in got.stderr


def test_a_batch_size_meant_for_the_programs_longer_queue_stops_no_recording(
    on_fake_cuda, tmp_path
):
    on_fake_cuda(
        "with span('request'): cuda.kernel('gemm')",
        OTEL_GPU_OUTPUT="out",
        OTEL_TRACES_EXPORTER="none",
        OTEL_BSP_MAX_EXPORT_BATCH_SIZE="4096",
    )
    recorded = Data.from_recording(tmp_path / "out")
    assert recorded.owner(recorded.one("gemm")) == "request"


def test_a_span_that_cannot_be_encoded_costs_no_other(tmp_path):
    source = """
        for name in "before", "\\udc80", "after":
            with span(name):
                pass
        kernel(1)
    """
    record(tmp_path, source)
    assert {"before", "after"} <= {span.name for span in Data.from_recording(tmp_path).spans}
    assert losses(tmp_path) == {"spans_unwritten": 1}


def test_what_we_make_is_private_and_an_existing_folder_is_left_alone(tmp_path, receiver):
    tmp_path.chmod(0o755)
    app = programs.write_program(
        tmp_path, "from support import fake_cuda as cuda\ncuda.init(), cuda.kernel('gemm')"
    )
    script = f"""
        set -e; umask 0
        {programs.LAUNCHER} --gpu --gpu_output a/python python {app}
        {COMMAND} run --json -o b/native sh -c '{NATIVE} init kernel=gemm; umask'
        {COMMAND} upload a/python --endpoint {receiver.endpoint} --protocol {receiver.protocol}
        {COMMAND} report a/python --csv c/csv --perfetto trace.json --unified-memory d/paging
    """
    mask, outcome, *_ = filter(
        None, programs.run(["sh", "-c", script], cwd=tmp_path).stdout.split("\n")
    )
    assert (int(mask), json.loads(outcome)["exit_code"]) == (0, 0)
    made = [path for path in tmp_path.rglob("*") if path != app]
    assert {path.suffix for path in made} == {"", ".otlp", ".json", ".csv", ".txt"}
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in made}
    assert modes == {(True, 0o700), (False, 0o600)}
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755
