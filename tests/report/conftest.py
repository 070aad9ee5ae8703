import json

import pytest
from devices.helpers import COMMAND
from report import recordings

from support import programs


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "mes données" / "run [1]"


@pytest.fixture
def record(folder):
    """Adds one process to the recording in `folder`."""
    return lambda source, **options: recordings.record(folder, source, **options)


@pytest.fixture
def report(folder):
    return lambda *flags, **options: recordings.run_command("report", folder, *flags, **options)


@pytest.fixture(scope="session")
def job(tmp_path_factory):
    """Two ranks with some of everything. Tests must not change it."""
    return recordings.record_job(tmp_path_factory.mktemp("job") / "mon dossier é")


@pytest.fixture(scope="session")
def measured(tmp_path_factory):
    return recordings.record_with_counters(tmp_path_factory.mktemp("counters"))


@pytest.fixture(scope="session")
def job_report(job, tmp_path_factory):
    """The job's JSON, and a folder with its other outputs."""
    out = tmp_path_factory.mktemp("outputs") / "résumé 1"
    files = "--csv", out, "--html", out / "page.html", "--perfetto", out / "trace.json"
    return json.loads(programs.run([COMMAND, "report", job, "--json", *files]).stdout), out
