"""otel_gpu.h, in a program with no Python."""

import shutil

import pytest
from cli.helpers import NATIVE, SPAN, TRACE, TRACEPARENT, kernels, record
from devices.helpers import COMMAND

from support import programs

OTHER = f"00-{'1' * 32}-{'2' * 16}"


def test_work_goes_under_the_threads_own_parent_and_spans(tmp_path):
    steps = f"""
        parent={OTHER}-01 init begin=solve kernel=inner end kernel=direct on_thread=elsewhere
        parent={OTHER}-00 kernel=unsampled parent={OTHER} kernel=malformed
        parent={OTHER}-01 no_parent kernel=after
    """
    process, got = record(tmp_path, NATIVE, *steps.split(), TRACEPARENT=TRACEPARENT)
    assert process.stdout.split() == ["0", "0", "-1", "0"]
    assert got.owner(got.one("inner")) == "solve"
    assert got.one("solve").parent == got.parent(got.one("direct")).parent == "2" * 16
    assert got.one("inner").trace == "1" * 32
    for name in "elsewhere", "malformed", "after":
        assert (got.one(name).trace, got.parent(got.one(name)).parent) == (TRACE, SPAN)
    assert (got.named("unsampled"), got.total("gpu.kernel.launches")) == ([], 6)


def test_pause_and_sampled_capture(tmp_path):
    steps = f"""
        init kernel=no_span parent={TRACEPARENT} kernel=first pause kernel=paused resume
        kernel=second parent={OTHER}-00 kernel=unsampled
    """
    _, got = record(tmp_path, NATIVE, *steps.split(), OTEL_GPU_CAPTURE="sampled")
    assert (kernels(got), got.total("gpu.kernel.launches")) == (["first", "second"], 2)


def test_untraced_it_does_nothing(tmp_path):
    steps = ["parent=x", "init", "begin=a", "pause", "kernel=k", "end", "flush"]
    process = programs.run([NATIVE, *steps], cwd=tmp_path)
    assert (process.stdout, process.stderr, list(tmp_path.iterdir())) == ("0\n0\n", "", [])


def test_cmake_finds_it_and_it_is_plain_c(tmp_path):
    if not (cmake := shutil.which("cmake", path=programs.PATH)):
        pytest.skip("needs CMake")
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.18)
        project(app C)
        find_package(otel_gpu REQUIRED)
        add_executable(app app.c)
        set_target_properties(app PROPERTIES NO_SYSTEM_FROM_IMPORTED ON)
        target_compile_options(app PRIVATE -std=c99 -pedantic -Wall -Wextra -Werror)
        target_link_libraries(app PRIVATE otel_gpu::otel_gpu)
    """)
    (tmp_path / "app.c").write_text(
        '#include <otel_gpu.h>\nint main(void) { return -otel_gpu_set_parent("malformed"); }\n'
    )
    prefix = programs.run([COMMAND, "prefix"]).stdout.strip()
    programs.run([cmake, "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}"], cwd=tmp_path)
    programs.run([cmake, "--build", "build"], cwd=tmp_path)
    programs.run([tmp_path / "build/app"])
    record(tmp_path, "build/app", exit_code=1)
