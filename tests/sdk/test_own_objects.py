"""What is made for us gets our threads, whoever makes it."""

import sys

from support import programs


def test_another_exporter_starts_its_thread_in_any_way_that_threading_allows():
    program = """if True:
        import sys, threading, types
        from otel_gpu import threads
        from otel_gpu.sdk import own_objects
        other = sys.modules["opentelemetry.exporter.other"] = types.ModuleType("other")
        other.threading = threading
        with own_objects.making():
            say = lambda word: print(word, threads.is_ours())
            thread = other.threading.Thread(target=say, args=["ours:"], daemon=True)
            thread.start()
        thread.join()
    """
    assert programs.run([sys.executable, "-c", program]).stdout == "ours: True\n"
