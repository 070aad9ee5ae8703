"""Which process of which job this is, from what its launcher put in the environment."""

import os
import socket
import uuid
from functools import cache
from typing import NamedTuple

from opentelemetry.sdk.resources import Resource

from otel_gpu import _native

_instance_ids: dict[int, str] = {}  # By process id: ours, and those of the parents we forked from.


class Job(NamedTuple):
    rank: int | None
    local_rank: int | None
    world_size: int | None


def current() -> Job:
    return Job(*_native.current_job()[:3])


def describe(resource: Resource) -> Resource:
    """Adds what tells this process from all others. What the user has set is kept."""
    rank, local_rank, world_size, job_id = _native.current_job()
    attributes = {
        "service.instance.id": _instance_id(),
        "host.name": socket.gethostname(),
        "gpu.job.id": job_id or None,
        "gpu.rank": rank,
        "gpu.local_rank": local_rank,
        "gpu.world_size": world_size,
    }
    known = Resource({key: value for key, value in attributes.items() if value is not None})
    own: dict[str, str | int] = {"process.pid": os.getpid()}
    if resource.attributes.get("service.instance.id") in _instance_ids.values():
        own["service.instance.id"] = _instance_id()  # A forked child has its parent's resource.
    return known.merge(resource).merge(Resource(own))


def resource_of(*providers: object) -> Resource:
    """That of the first tracer or meter provider that is the SDK's, else the default one."""
    for provider in providers:
        resource = getattr(getattr(provider, "_sdk_config", provider), "resource", None)
        if isinstance(resource, Resource):
            return resource
    return _default_resource(os.getpid())


def _instance_id() -> str:
    return _instance_ids.get(pid := os.getpid()) or _instance_ids.setdefault(pid, str(uuid.uuid4()))


@cache
def _default_resource(_pid: int) -> Resource:
    return Resource.create()
