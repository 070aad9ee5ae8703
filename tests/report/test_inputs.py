"""A recording as people really keep it: packed, copied, spread over folders or in part."""

import base64
import gzip
import json
import shutil
import tarfile
import zipfile

import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from report.recordings import append, run_command

from otel_gpu.recording import inputs
from otel_gpu.recording.loader import load
from otel_gpu.recording.reader import messages

KINDS = {"traces": ExportTraceServiceRequest, "metrics": ExportMetricsServiceRequest}


def report(path):
    return json.loads(run_command("report", path, "--json").stdout)


@pytest.fixture(scope="module")
def expected(job):
    return report(job)


@pytest.fixture
def ranks(job, folder):
    """A copy of the job in `folder`: each rank's files, by signal."""
    shutil.copytree(job, folder)
    return [{signal: p.files.path(signal) for signal in KINDS} for p in load(folder).processes]


def gzip_in_place(path):
    path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


def test_subfolders_and_compressed_files(ranks, folder, expected):
    (deep := folder / "node 1" / "out").mkdir(parents=True)
    (deep / "back").symlink_to(folder)
    for path in ranks[1].values():
        shutil.move(path, deep)
    gzip_in_place(ranks[0]["metrics"])
    assert report(folder) == expected


@pytest.mark.parametrize("kind", ["zip", "gztar", "xztar", "tar"])
def test_an_archive_or_a_folder_that_holds_one(job, tmp_path, expected, kind):
    archive = shutil.make_archive(tmp_path / "run 1.5", kind, job.parent, job.name)
    assert report(archive) == report(tmp_path) == expected


def test_an_archives_names_cannot_lead_out_of_our_folder(ranks, tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "odd.zip", "w") as zipped:
        zipped.writestr(f"../../{ranks[0]['traces'].name}", ranks[0]["traces"].read_bytes())
        zipped.writestr(f"/{ranks[0]['metrics'].name}", ranks[0]["metrics"].read_bytes())
    recording = load(archive)
    paths = [part.path for part in recording.processes[0].files.parts]
    assert [recording.inputs.scratch.source_of(path.resolve()) for path in paths] == [archive] * 2


def test_a_single_file_stands_for_its_process(ranks, folder):
    got = report(ranks[1]["traces"])
    assert (
        got["kernels"]
        == json.loads(run_command("report", folder, "--rank", 1, "--json").stdout)["kernels"]
    )
    assert got["notes"] == ["the recording has 1 of 2 ranks, and its totals lack the rest: 0"]


def test_copies_count_once(ranks, folder, job, expected):
    shutil.copytree(job, folder / "backup")
    for signal, path in ranks[0].items():  # Renamed, and taken while the job still ran.
        (folder / f"early.{signal}.otlp").write_bytes(path.read_bytes()[: next(messages(path)).end])
    got = report(folder)
    assert [note.partition(" is ")[2] for note in got["notes"]] == [
        "a copy of another, and counts once"
    ] * 3
    assert got | {"notes": []} == expected


def test_one_damaged_file_does_not_stop_the_rest(ranks, folder, job, expected):
    ranks[0]["traces"].write_text("<html>")
    with ranks[1]["traces"].open("ab") as file:
        file.write(b"\0\0\0\3\x0a\x7f\0")
    got = report(folder)
    assert [row["time"] for row in got["kernels"]] == [row["time"] for row in expected["kernels"]]
    assert [row["has_all_spans"] for row in got["processes"]] == [False, False]
    assert got["spans"][0]["calls"] == 20
    assert [note.partition(" is damaged")[0] for note in got["notes"][:2]] == [
        str(files["traces"]) for files in ranks
    ]
    refused = run_command("diff", job, folder, "--fail-over", 5, exit_code=1)
    assert "part of it is unreadable" in refused.stderr


def test_an_archive_that_is_cut_off_keeps_what_is_whole(ranks, tmp_path):
    with tarfile.open(archive := tmp_path / "cut.tar", "w") as tar:
        for path in *ranks[0].values(), *ranks[1].values():
            tar.add(path, path.name)
    with tarfile.open(archive) as tar:
        cut = tar.getmembers()[2].offset_data + 2
    archive.write_bytes(archive.read_bytes()[:cut])
    got = report(archive)
    assert [row["rank"] for row in got["processes"]] == [0]
    assert got["notes"][0].startswith(f"{archive} cannot be read to its end")


def test_diff_does_not_pass_a_run_that_lacks_a_rank(ranks, folder, job):
    for path in ranks[1].values():
        path.unlink()
    refused = run_command("diff", job, folder, "--fail-over", 5, exit_code=1).stderr
    assert "has 1 of 2 ranks" in refused
    assert "rank 1 has GPU work in 1 of A's processes and 0 of B's" in refused
    run_command("diff", folder, folder, "--fail-over", 5)  # The same part of each job.


def test_diff_does_not_pass_against_a_run_that_was_recorded_twice(record, folder, tmp_path):
    record("kernel(1)", RANK="0", WORLD_SIZE="1")
    once = shutil.copytree(folder, tmp_path / "once")
    record("kernel(1)", RANK="0", WORLD_SIZE="1")
    refused = run_command("diff", folder, once, "--fail-over", 5, exit_code=1).stderr
    assert "rank 0 has GPU work in 2 of A's processes and 1 of B's" in refused


def test_a_folder_of_too_many_files_is_refused(job, monkeypatch):
    monkeypatch.setattr(inputs, "_MOST_FILES", 3)
    assert "holds over 3 files" in run_command("report", job, exit_code=1).stderr


def as_otlp_json(request):
    def with_hex_ids(fields):
        ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        return fields | {key: base64.b64decode(fields[key]).hex() for key in ids}

    text = json_format.MessageToJson(request, use_integers_for_enums=True)
    return json.dumps(json.loads(text, object_hook=with_hex_ids)) + "\n"


@pytest.mark.parametrize("encoding", ["json", "proto"])
def test_a_collectors_file_of_both_signals_and_several_processes(
    ranks, tmp_path, expected, encoding
):
    (out := tmp_path / "collector").mkdir()
    stranger = ExportTraceServiceRequest()
    stranger.resource_spans.add().scope_spans.add().spans.add(
        name="frontend", trace_id=bytes(range(16)), start_time_unix_nano=1, end_time_unix_nano=2
    )
    requests = [
        KINDS[signal].FromString(message.body)
        for signal in KINDS
        for files in ranks
        for message in messages(files[signal])
    ]
    for request in stranger, *requests:
        if encoding == "proto":
            append(out / "otel.binpb", request)
        else:
            with (out / "otel.json").open("a") as file:
                file.write(as_otlp_json(request))
    assert report(out) == expected

    for path in ranks[0].values():
        shutil.copy(path, out)
    assert report(out)["notes"][0].startswith(f"only the recording is read, not {out}/otel.")


def test_a_checkpoint_beside_the_recording_is_no_damaged_archive(ranks, folder, expected):
    with zipfile.ZipFile(folder / "checkpoint.pth.tar", "w") as checkpoint:
        checkpoint.writestr("checkpoint/data.pkl", "weights")
    assert report(folder) == expected
