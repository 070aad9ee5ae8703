"""The table of vendors. To add one, write a module with a `Vendor` and give it a row here."""

from otel_gpu import _native
from otel_gpu.messages import SetupError, say
from otel_gpu.vendors import cuda, mpi, nccl, opencl, rocm, xpu
from otel_gpu.vendors.vendor import Vendor

ALL: tuple[Vendor, ...] = (
    cuda.Cuda(),
    rocm.Rocm(),
    xpu.Intel(),
    opencl.OpenCl(),
    nccl.Nccl(),
    mpi.Mpi(),
)

_hook_problems: dict[str, SetupError] = {}


def install_hooks() -> bool:
    """Returns whether it falls to this process to explain why nothing was traced."""
    # OpenCL's is the one hook that is always set, so it tells whether an ancestor has been here.
    first = not opencl.is_hooked()
    for vendor in ALL:
        try:
            vendor.hook(first=first)
        except SetupError as error:
            say(str(error))
            _hook_problems[vendor.name] = error.with_traceback(None)
    return first and not _hook_problems


def prepare_run(run_id: str) -> dict[str, str]:
    """See `Vendor.prepare_run`."""
    return {name: value for vendor in ALL for name, value in vendor.prepare_run(run_id).items()}


def explain_silence() -> None:
    """For a process that started no source."""
    seen = any(vendor.seen() for vendor in _native.vendors().values())
    if not seen and not any(vendor.has_driver() for vendor in ALL):
        say(
            "this process used no GPU, and no NVIDIA, AMD or Intel GPU is to be found; check the "
            "driver, or in a container, its GPU access"
        )


def problems() -> dict[str, SetupError]:
    """What either language has reported in this process, by the name of a vendor or a setting."""
    native = {
        subject: SetupError(cause.decode(errors="replace"), fix.decode(errors="replace"))
        for subject, (cause, fix) in _native.reported_problems().items()
    }
    return native | _hook_problems
