"""Checks the installed wheel: it traces a real OpenCL program, and has the right symbols.

It needs the `demo` extra, and `nm`.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from otel_gpu import _native

DEMO = Path(__file__).parents[1] / "examples/opencl_demo.py"
COMMAND = Path(sys.executable).with_name("otel-gpu")


def output(*command, **options):
    return subprocess.check_output(command, text=True, timeout=300, **options)


def check_symbols():
    for library in Path(_native.__file__).parent.glob("*.so"):
        names = output("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
        of_cpp = (name for name in names if name.startswith(("_Z", "__cxa", "__gxx", "_Unwind")))
        if foreign := [name for name in of_cpp if "otel_gpu" not in name]:
            sys.exit(f"{library.name} exports {foreign}")
        # The build did not find these, so they would get the oldest ABI of a later glibc, or none.
        needed = re.findall(r" U ([^@\s]+)$", output("nm", "-D", library), re.MULTILINE)
        if unlinked := [name for name in needed if not re.search("^_?Py|otel_gpu", name)]:
            sys.exit(f"{library.name} is not linked with the library of {unlinked}")


def check_tracing():
    environ = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    with tempfile.TemporaryDirectory() as folder:
        launcher = [COMMAND.with_name("opentelemetry-instrument"), "--gpu", "--gpu_output", folder]
        output(*launcher, sys.executable, DEMO, env=environ)
        report = json.loads(output(COMMAND, "report", "--json", folder, env=environ))
    if not report["kernels"]:
        sys.exit("no kernel was traced")


if __name__ == "__main__":
    check_symbols()
    check_tracing()
