"""Recordings of real programs on an H200. Their README says what a reader should learn."""

import tarfile

import pytest
from report.recordings import report_of

from support import programs

RECORDINGS = programs.ROOT.parent / "shared/data/recordings"


@pytest.mark.skipif(not RECORDINGS.exists(), reason=f"{RECORDINGS} is absent")
@pytest.mark.parametrize(
    ("name", "findings", "lessons"),
    [
        (
            "lightning",
            ["slow_steps", "pageable_copies", "layout_conversions"],
            [
                "Steps 17, 42 and 67 each lost about 932 ms to waiting for data",
                "layout conversions take 23% of kernel time",
            ],
        ),
        (
            "trainer",
            ["launch_bound", "slow_steps"],
            ["72% idle", "steps 29 and 59 each lost about 662 ms to what looks like a checkpoint"],
        ),
        (
            "fsdp",
            ["slow_rank"],
            ["Rank 1 paused before steps 5, 15 and 25", "rank 0 waited 479 ms, 383 ms and 486 ms"],
        ),
        ("script", ["launch_bound"], ["The run is launch-bound", "replay the loop as a graph"]),
    ],
)
def test_the_verdict_has_the_lesson(tmp_path, name, findings, lessons):
    with tarfile.open(RECORDINGS / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    report = report_of(tmp_path / name)
    assert [finding.kind.id for finding in report.findings] == findings
    assert [lesson for lesson in lessons if lesson not in report.verdict.text] == []
