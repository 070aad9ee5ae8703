"""The parts of Kineto's JSON that we read. The parser skips all others without building them."""

from typing import Annotated

from msgspec import Meta, Raw, Struct, field

Count = Annotated[int, Meta(ge=0, lt=1 << 32)]


class Args(Struct, frozen=True, gc=False):
    name: object = ""
    correlation: int | None = None
    device: int | str | None = None
    stream: int | str | None = None
    bytes: int | None = None
    grid: tuple[Count, ...] | str | None = None
    block: tuple[Count, ...] | str | None = None
    registers: Count = field(default=0, name="registers per thread")
    shared_memory: Count = field(default=0, name="shared memory")
    collective: str = field(default="", name="Collective name")
    elements_in: int = field(default=0, name="In msg nelems")
    elements_out: int = field(default=0, name="Out msg nelems")
    data_type: object = field(default="", name="dtype")
    group_name: object = field(default="", name="Process Group Name")
    group_size: int = field(default=0, name="Group size")
    group_ranks: object = field(default="", name="Process Group Ranks")
    sequence: int | None = field(default=None, name="Seq")


class Event(Struct, gc=False):
    ph: str = ""
    cat: str | None = None
    name: str = ""
    pid: int | str | None = None
    tid: int | str | None = None
    ts: Raw = Raw(b"0")  # In microseconds, like `dur`.
    dur: float = 0
    args: Args = Args()


class DeviceProperties(Struct):
    id: Count = 0
    name: str = ""
    warp_size: int = field(default=0, name="warpSize")


class Job(Struct, frozen=True):
    rank: Count | None = None
    world_size: Count | None = None


class Header(Struct):
    """Its fields may stand after the events too."""

    base_time: int = field(default=0, name="baseTimeNanoseconds")
    host_name: str = ""
    devices: list[DeviceProperties] = field(default_factory=list, name="deviceProperties")
    job: Job = field(default=Job(), name="distributedInfo")
