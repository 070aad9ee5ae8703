"""Which process of which job this is, from what its launcher put in the environment."""

import os
from functools import cache
from typing import NamedTuple

from opentelemetry.sdk.resources import Resource

from otel_gpu import _native
from otel_gpu.schema import ResourceAttribute
from otel_gpu.sdk import own_objects
from otel_gpu.sdk.providers import own_resource

_instance_ids: set[object] = set()  # Ours, and those of the parents that we forked from.


class Job(NamedTuple):
    rank: int | None
    local_rank: int | None
    world_size: int | None


def current() -> Job:
    return Job(*_native.current_job()[:3])


def describe(resource: Resource) -> Resource:
    """Adds what tells this process from all others. What the user has set is kept."""
    known = _native.process_attributes()
    _instance_ids.add(instance := known[ResourceAttribute.SERVICE_INSTANCE_ID])
    own: dict[str, str | int] = {ResourceAttribute.PROCESS_ID: os.getpid()}
    if resource.attributes.get(ResourceAttribute.SERVICE_INSTANCE_ID) in _instance_ids:
        # A forked child has its parent's resource.
        own[ResourceAttribute.SERVICE_INSTANCE_ID] = instance
    return Resource(known).merge(resource).merge(Resource(own))


def resource_of(*providers: object) -> Resource:
    """That of the first tracer or meter provider that is the SDK's, else the default one."""
    for provider in providers:
        if (resource := own_resource(provider)) is not None:
            return resource
    return _default_resource(os.getpid())


@cache
def _default_resource(_pid: int) -> Resource:
    with own_objects.making():
        return Resource.create()
