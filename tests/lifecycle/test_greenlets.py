"""Programs that gevent or eventlet patches, before or after tracing starts."""

import socket
import subprocess
from contextlib import closing
from http.client import HTTPConnection

import pytest

from support import programs, ways
from support.certificates import self_signed
from support.receiver import Answer, Receiver
from support.ways import GRPC, HTTP, INSTRUMENTOR, LAUNCHER, RUN, UNTRACED

PATCHES = {
    "gevent": "from gevent import monkey\nmonkey.patch_all()\n",
    "eventlet": (
        "import warnings\nwith warnings.catch_warnings(action='ignore'):  # It is deprecated.\n"
        "    import eventlet\neventlet.monkey_patch()\n"
    ),
}
each_patcher = pytest.mark.parametrize("patcher", PATCHES)


def cases(*rows):
    return pytest.mark.parametrize(("way", "receiver"), rows, indirect=["receiver"])


@each_patcher
@cases((LAUNCHER, GRPC), (RUN, HTTP))
def test_a_module_that_patches_as_it_is_imported(tmp_path, receiver, way, patcher):
    (tmp_path / "patching.py").write_text(PATCHES[patcher])
    certificate, key = self_signed(tmp_path)
    with Receiver(HTTP, certificate, key) as website:
        program = f"""
            import threading
            work("before")
            print(flush(), threading.active_count())
            import patching, requests
            print(requests.post("{website.endpoint}/logs", b"", verify="cert").status_code)
            work("after")
            print(flush())
        """
        untraced, traced = (ways.run(one, tmp_path, receiver, program) for one in (UNTRACED, way))
    assert (traced.stdout, traced.stderr) == (untraced.stdout, untraced.stderr)
    assert traced.stdout == "True 1\n200\nTrue\n"
    assert ways.owners(receiver.data) == [("after", "after"), ("before", "before")]


@each_patcher
@cases((LAUNCHER, HTTP), (INSTRUMENTOR, HTTP), (INSTRUMENTOR, GRPC))
def test_what_is_delivered_beside_the_programs_own_exports_is_not_lost(
    tmp_path, receiver, way, patcher
):
    (tmp_path / "patching.py").write_text(PATCHES[patcher])
    got = ways.run(
        way,
        tmp_path,
        receiver,
        "import patching",
        ways.OWN_SDK if way == INSTRUMENTOR else "",
        ways.INSTRUMENT,
        """
        for _ in range(3):
            work("step")
            print(trace.get_tracer_provider().force_flush(), flush())
        """,
    )
    assert (got.stdout, got.stderr) == ("True True\n" * 3, "")
    assert ways.owners(receiver.data) == [("step", "step")] * 3


@each_patcher
@cases((LAUNCHER, GRPC), (LAUNCHER, HTTP))
def test_a_stalled_collector_freezes_no_greenlet_of_a_forked_child(
    tmp_path, receiver, way, patcher
):
    """The collector answers only once a greenlet has seen every kind of export waiting."""
    released = tmp_path / "released"

    def stall(signal, body):
        if signal == "traces":
            (tmp_path / ("ours" if b"gpu.work" in body else "the SDK's")).touch()
        while not (released.exists() or receiver.closed.wait(0.01)):
            pass
        return Answer()

    receiver.answer = stall
    got = ways.run(
        way,
        tmp_path,
        receiver,
        PATCHES[patcher],
        """
        import threading
        if child := os.fork():
            sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        work("request")
        flushed = []
        flushing = [
            threading.Thread(target=lambda how=how: flushed.append(how()))
            for how in (flush, trace.get_tracer_provider().force_flush)
        ]
        for greenlet in flushing:
            greenlet.start()
        while not (os.path.exists("ours") and os.path.exists("the SDK's")):
            time.sleep(0.01)
        print(flushed)
        open("released", "w").close()
        for greenlet in flushing:
            greenlet.join()
        print(flushed)
        """,
        OTEL_EXPORTER_OTLP_TIMEOUT="600",
    )
    assert (got.stdout, ways.complaints(got.stderr)) == ("[]\n[True, True]\n", [])
    assert ways.owners(receiver.data) == [("request", "request")]


def test_the_server_of_an_exporter_does_not_keep_an_import_from_patching(tmp_path, receiver):
    (tmp_path / "patching.py").write_text(PATCHES["gevent"])
    got = ways.run(
        LAUNCHER,
        tmp_path,
        receiver,
        "import patching\nwork('after')",
        OTEL_METRICS_EXPORTER="prometheus",
        OTEL_EXPORTER_PROMETHEUS_HOST="127.0.0.1",
        OTEL_EXPORTER_PROMETHEUS_PORT="0",
    )
    assert (got.stderr, ways.owners(receiver.data)) == ("", [("after", "after")])


def test_a_thread_of_ours_that_logs_stays_unlisted(tmp_path, receiver):
    receiver.answer = lambda signal, body: Answer(400)
    got = ways.run(
        LAUNCHER,
        tmp_path,
        receiver,
        """
        import logging, threading
        logged = threading.Event()
        exporters = logging.getLogger("opentelemetry.exporter.otlp.proto.grpc.exporter")
        exporters.filters.insert(0, lambda record: logged.set() or True)
        with span("refused"):
            pass
        logged.wait()
        print(threading.active_count())
        """,
        OTEL_BSP_SCHEDULE_DELAY="10",
    )
    assert got.stdout == "1\n"


@cases((LAUNCHER, GRPC), (RUN, HTTP))
def test_gunicorn_serves_a_preloaded_application(tmp_path, receiver, way):
    programs.write_program(
        tmp_path,
        PATCHES["gevent"],
        ways.HELPERS,
        """
        def application(environ, respond):
            work("request")
            respond("200 OK", [])
            return [str(flush()).encode()]
        """,
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = f"-k gevent --preload --log-level warning -b fd://{listener.fileno()} app"
        server = subprocess.Popen(
            ways.command(way, "-m", "gunicorn", *options.split()),
            env=programs.environment(WAY=way, HOME=str(tmp_path), **receiver.environ),
            cwd=tmp_path,
            pass_fds=[listener.fileno()],
            stderr=subprocess.PIPE,
            text=True,
        )
        port = listener.getsockname()[1]
    try:
        for _ in range(2):
            with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
                connection.request("GET", "/")
                assert connection.getresponse().read() == b"True"
    finally:
        server.terminate()
        _, said = server.communicate(timeout=60)
    assert (server.returncode, ways.complaints(said)) == (0, [])
    assert ways.owners(receiver.data) == [("request", "request")] * 2
