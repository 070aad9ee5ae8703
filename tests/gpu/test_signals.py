"""A fatal signal stops threads that are inside the real driver, and their finished work arrives."""

import signal
from collections import Counter

# The jobs come faster than the SDK's usual queue takes their spans.
ENDING = {"exit_code": -signal.SIGTERM, "OTEL_BSP_MAX_QUEUE_SIZE": "100000"}
# Each thread writes a dot for each kernel that it has seen finish.
BUSY = """
    import cupy, faulthandler, signal, threading
    module = cupy.RawModule(code='''
        extern "C" __global__ void tick() {}
        extern "C" __global__ void spin() {
            for (long long start = clock64(); clock64() - start < 10000000000LL;);
        }''')
    tick, spin = module.get_function("tick"), module.get_function("spin")
    started = threading.Barrier(5)

    def job():
        with span("job"):
            tick((1,), (1,), ())
            cupy.cuda.get_current_stream().synchronize()
        os.write(1, b".")

    def work():
        cupy.cuda.Device(0).use()
        with cupy.cuda.Stream(non_blocking=True):
            for _ in range(100):
                job()
            started.wait()
            while True:
                job()

    for _ in range(4):
        threading.Thread(target=work).start()
    started.wait()
"""


def assert_stopped_and_arrived(got):
    """Capture ends as the delivery begins, so a thread that ran on would do jobs that we miss."""
    assert set(got.stdout) == {"."}
    jobs = len(got.stdout)
    assert 400 <= jobs <= got.total("gpu.kernel.launches", name="tick") <= jobs + 4
    # A span that was open at the signal never ends, so each thread's last kernel may lack its own.
    owners = Counter(map(got.owner, got.named("tick")))
    assert owners.pop(None, 0) <= 4
    assert list(owners) == ["job"]


def test_busy_threads_stop_at_once(traced):
    ending = "time.sleep(0.1), os.kill(os.getpid(), signal.SIGTERM), os._exit(0)"
    assert_stopped_and_arrived(traced(BUSY, ending, **ENDING))


def test_a_handler_passes_the_signal_on_during_a_wait_for_the_gpu(traced):
    got = traced(
        BUSY,
        """
        faulthandler.register(signal.SIGTERM, all_threads=False, chain=True)
        with cupy.cuda.Stream(non_blocking=True) as stream:
            spin((1,), (1,), ())
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGTERM]).start()
            stream.synchronize()
        print("ran on", flush=True)
        """,
        **ENDING,
    )
    assert_stopped_and_arrived(got)
    assert got.dropped == {"unfinished": 1}
