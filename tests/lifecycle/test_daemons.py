"""Programs that close every descriptor, and then reuse the numbers."""

import sys

import pytest

from support import programs, ways
from support.receiver import Answer
from support.ways import GRPC, HTTP, INSTRUMENTOR, LAUNCHER, RUN, UNTRACED

# Each keeps its standard streams, so that the test sees what it says, and waits for its end.
CLOSINGS = {
    "python-daemon": """
        import daemon
        daemon.DaemonContext(
            detach_process=True, working_directory=".", stdout=sys.stdout, stderr=sys.stderr
        ).open()
    """,
    "double fork": """
        if os.fork():
            os._exit(0)
        os.setsid()
        if os.fork():
            os._exit(0)
        os.closerange(3, 4096)
    """,
    "no fork": "os.closerange(3, 4096)",
    "one by one": """
        from contextlib import suppress
        for number in range(3, 1024):
            with suppress(OSError):
                os.close(number)
    """,
}
# A parent that has used the GPU cannot pass it on, so only its span is exported before a fork.
EXPORT = """
    with span("before"):
        pass
    getattr(trace.get_tracer_provider(), "force_flush", bool)()
"""
REUSE = """
    with open("theirs", "w") as theirs:
        theirs.write("untouched")
    files = [os.open("theirs", os.O_RDWR) for _ in range(900)]
    work("after")
    print(flush(), {os.read(file, 99) for file in files})
"""
EXPECTED = "True {b'untouched'}\n"


@pytest.mark.parametrize(
    ("way", "receiver", "closing", "before"),
    [
        (LAUNCHER, GRPC, "python-daemon", ""),
        (LAUNCHER, HTTP, "python-daemon", EXPORT),
        (LAUNCHER, GRPC, "double fork", EXPORT),
        (LAUNCHER, GRPC, "no fork", ""),
        (RUN, GRPC, "one by one", "work('before'), flush()"),
        (RUN, HTTP, "no fork", "work('before'), flush()"),
        (INSTRUMENTOR, GRPC, "double fork", ""),
        (INSTRUMENTOR, GRPC, "no fork", ""),
        (INSTRUMENTOR, HTTP, "no fork", "work('before'), flush()"),
    ],
    indirect=["receiver"],
    ids=lambda value: "exported" if "before" in value else None,
)
def test_data_arrives_and_the_programs_files_are_left_alone(
    tmp_path, receiver, way, closing, before
):
    own_sdk = ways.OWN_SDK if way == INSTRUMENTOR else ""
    source = own_sdk, ways.INSTRUMENT, before, CLOSINGS[closing], REUSE
    # So that the program's own exporter has no socket to lose, which it would untraced too.
    got = ways.run(way, tmp_path, receiver, *source, OTEL_BSP_SCHEDULE_DELAY="600000")
    assert (got.stdout, got.stderr) == (EXPECTED, "")
    assert ("after", "after") in ways.owners(receiver.data)


def test_the_program_gets_the_numbers_that_it_does_untraced(tmp_path, receiver):
    program = "print([os.dup(1) for _ in range(3)])"
    untraced, traced = (ways.run(way, tmp_path, receiver, program) for way in (UNTRACED, LAUNCHER))
    assert traced.stdout == untraced.stdout == "[3, 4, 5]\n"


def test_there_is_room_for_our_numbers_before_any_thread_starts():
    program = "import otel_gpu._native; print(open('/proc/self/status').read())"
    status = programs.run([sys.executable, "-c", program]).stdout
    assert "\nThreads:\t1\n" in status
    assert "\nFDSize:\t1024\n" in status


def test_a_daemon_can_still_be_paused(tmp_path, receiver):
    got = ways.run(
        LAUNCHER,
        tmp_path,
        receiver,
        CLOSINGS["double fork"],
        """
        import subprocess
        subprocess.run(["otel-gpu", "pause", str(os.getpid())], check=True, capture_output=True)
        work("paused")
        """,
    )
    assert (got.stderr, receiver.data.operations) == ("", [])
    assert receiver.data.one("paused")


def test_nothing_is_said_into_a_file_that_has_taken_the_place_of_stderr(tmp_path, receiver):
    receiver.answer = lambda signal, body: Answer(400)
    got = ways.run(
        LAUNCHER,
        tmp_path,
        receiver,
        """
        os.close(2)
        print(os.open("theirs", os.O_CREAT | os.O_WRONLY))
        work("refused")
        print(flush())
        """,
    )
    assert (got.stdout, (tmp_path / "theirs").read_text()) == ("2\nFalse\n", "")
