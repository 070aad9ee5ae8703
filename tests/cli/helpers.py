from devices.helpers import COMMAND

from support import programs
from support.fake_cuda import DOUBLES
from support.otlp import Data

NATIVE = DOUBLES / "native_program"  # program.cpp
TRACE, SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TRACEPARENT = f"00-{TRACE}-{SPAN}-01"


def record(folder, *command, options=(), **variables):
    """Runs it under `otel-gpu run`. Returns the process, and the recording."""
    output = folder / "enregistré là"
    process = programs.run(
        [COMMAND, "run", "-o", output, *options, "--", *command], cwd=folder, **variables
    )
    return process, Data.from_recording(output)


def kernels(data):
    return sorted(span.name for span in data.spans if "gpu.kernel.name" in span.attributes)
