"""The telemetry of the devices that one process reports, with a limit on every wait."""

import time
from collections.abc import Iterable
from functools import partial

from opentelemetry.proto.metrics.v1 import metrics_pb2

from otel_gpu import threads
from otel_gpu.devices import discovery, otlp
from otel_gpu.devices.readings import Device
from otel_gpu.devices.sampler import Point, Sampler
from otel_gpu.devices.workers import Task, Workers
from otel_gpu.messages import say

_TIMEOUT = 1.0


class Telemetry:
    def __init__(self, max_age: float) -> None:
        """A reading that is younger than `max_age` seconds serves again."""
        self.discovery = discovery.Discovery()
        self._max_age = max_age
        self._workers = Workers()
        self._lock = threads.RLock()
        self._searches: dict[tuple[str, str | None], Task] = {}
        self._samplers: dict[str, Sampler] = {}
        self._reads: dict[str, Task] = {}
        self._final: list[tuple[Device, list[Point]]] | None = None

    def watch(self, device_ids: Iterable[str]) -> None:
        """Returns at once. New devices get their first reading, from which counters count."""
        for device_id in device_ids:
            for vendor in discovery.vendors_of(device_id):
                self._search(vendor, device_id)

    def watch_all(self, timeout: float) -> list[Device]:
        for vendor in discovery.VENDORS:
            self._search(vendor, None)
        for (vendor, _), search in self._searches.items():
            if not search.wait(timeout):
                self.discovery.failures[vendor] = "no answer"
        with self._lock:
            return [sampler.device for sampler in self._samplers.values()]

    def read(self, rank: int | None = None) -> Iterable[metrics_pb2.Metric]:
        return otlp.encode(
            self._sample(self._max_age) if self._final is None else self._final, rank
        )

    def finish(self) -> None:
        """Takes the last reading, which serves every later `read()`."""
        if self._final is None:
            self._final = self._sample(0.0)
            self._workers.close()

    def _search(self, vendor: str, wanted: str | None) -> None:
        with self._lock:
            if (vendor, wanted) not in self._searches and self._final is None:
                work = partial(self._add, vendor, wanted)
                self._searches[vendor, wanted] = self._workers.submit(work)

    def _add(self, vendor: str, wanted: str | None) -> None:
        for found in self.discovery.find(vendor, wanted):
            with self._lock:
                for device in filter(None, (found.parent, found)):
                    if device.id not in self._samplers:
                        self._samplers[device.id] = sampler = Sampler(device)
                        self._reads[device.id] = self._workers.submit(sampler.sample)

    def _sample(self, max_age: float) -> list[tuple[Device, list[Point]]]:
        oldest = time.monotonic() - max_age
        with self._lock:
            searches = list(self._searches.values())
        for search in searches:
            search.wait(_TIMEOUT)

        answering = []
        with self._lock:
            for device_id, sampler in self._samplers.items():
                read = self._reads[device_id]
                if read.done.is_set():
                    if read.began < oldest:
                        read = self._reads[device_id] = self._workers.submit(sampler.sample)
                elif time.monotonic() - read.began > _TIMEOUT:
                    say(
                        f"{device_id} does not answer, so it has no telemetry until it does",
                        once=f"hang {device_id}",
                    )
                    continue
                answering.append((sampler, read))
        for _, read in answering:
            read.wait(_TIMEOUT)
        # A device that is merely slow gives its previous reading, under that reading's time.
        return [(sampler.device, sampler.latest) for sampler, _ in answering]
