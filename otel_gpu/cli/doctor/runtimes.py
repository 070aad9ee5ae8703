"""The runtimes that `otel-gpu doctor` starts: the telemetry libraries, and then every vendor's."""

from otel_gpu import vendors
from otel_gpu.devices import discovery
from otel_gpu.devices.sampler import Sampler
from otel_gpu.vendors.vendor import GPU_ACCESS, AbsentError, Runtime, Started


class _Telemetry(Runtime):
    name = "telemetry"
    libraries = "libnvidia-ml|libamd_smi|libze_loader"
    attaches = False

    def start(self) -> Started:
        finder = discovery.Discovery()
        samplers = [Sampler(d) for vendor in discovery.VENDORS for d in finder.find(vendor, None)]
        if not samplers:
            reasons = ", ".join(f"{vendor}: {why}" for vendor, why in finder.failures.items())
            raise AbsentError(
                f"no GPU was found ({reasons or 'no driver lists one'})",
                f"{GPU_ACCESS}. AMD and Intel need otel-gpu[amd] or otel-gpu[intel]",
            )
        for sampler in samplers:
            sampler.sample()
        metrics = {point.reading.metric.value.name for each in samplers for point in each.latest}
        devices = [f"{each.device.name} ({each.device.id})" for each in samplers]
        return Started(", ".join(sorted(metrics)), devices)


ALL: tuple[Runtime, ...] = (_Telemetry(), *vendors.ALL)
