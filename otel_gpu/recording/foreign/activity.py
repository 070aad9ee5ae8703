"""What a file says of one process, in no profiler's terms. Each format's reader fills these in."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from otel_gpu.schema import Direction, Fault, OperationType, Trigger

Rows = NDArray[Any]
Key = TypeVar("Key", bound=Hashable)
Row = tuple[int, ...]
Size = tuple[int, int, int]

NONE = -1  # In any column that may lack a value.
NO_SIZE = (0, 0, 0)


class Group(NamedTuple):
    """Of the ranks that take part in a collective."""

    id: int
    rank: int
    ranks: int


class Kind(NamedTuple):
    """What many operations have in common."""

    type: str = OperationType.KERNEL
    name: str = ""
    grid: Size = NO_SIZE  # In blocks.
    block: Size = NO_SIZE
    registers: int = 0
    shared_memory: int = 0
    local_memory: int | None = None
    direction: str = Direction.UNKNOWN
    pageable: bool | None = None
    trigger: str = Trigger.UNKNOWN
    fault: str = Fault.GPU
    collective: str | None = None
    group: Group | None = None
    data_type: str = ""


class Device(NamedTuple):
    id: str
    name: str
    number: int


class Label(NamedTuple):
    """Of a range."""

    name: str
    kind: str = "range"  # Or "step", or "phase".
    step_number: int = 0


class Operator(NamedTuple):
    name: str
    module: str = ""


class Numbering(dict[Key, int]):
    """Gives each new key the next number."""

    def __missing__(self, key: Key) -> int:
        number = self[key] = len(self)
        return number


def layout(*, wide: str, narrow: str) -> np.dtype[np.void]:
    columns = [(name, "i8") for name in wide.split()] + [(name, "i4") for name in narrow.split()]
    return np.dtype(columns)


class Table:
    """Rows of integers, which take no more room than in C."""

    def __init__(self, *, wide: str, narrow: str) -> None:
        self._layout = layout(wide=wide, narrow=narrow)
        self._bytes = bytearray()

    def __len__(self) -> int:
        return len(self._bytes) // self._layout.itemsize

    def extend(self, rows: Iterable[Row]) -> None:
        self._bytes += np.fromiter(rows, self._layout).data

    def latest(self) -> int:
        return int(np.frombuffer(self._bytes, self._layout)["end"].max(initial=0))

    def take(self) -> Rows:
        """Leaves it empty, so that the memory goes with the result."""
        taken, self._bytes = self._bytes, bytearray()
        return np.frombuffer(taken, self._layout)


def add_rows(rows: Iterator[tuple[Table, Row]]) -> None:
    """Each to its table. A database has those of all its processes in one."""
    while batch := list(islice(rows, 1 << 14)):
        by_table: dict[Table, list[Row]] = defaultdict(list)
        for table, row in batch:
            by_table[table].append(row)
        for table, own in by_table.items():
            table.extend(own)


@dataclass
class Activity:
    """Times are in nanoseconds since `epoch`, which is zero if the file has no time of day."""

    pid: int | None = None
    host: str = ""
    program: str = ""
    rank: int | None = None
    world_size: int | None = None
    epoch: int = 0
    is_amd: bool = False
    is_cut_off: bool = False
    invalid_times: int = 0  # Operations that the reader left out for theirs.
    devices: dict[int, Device] = field(default_factory=dict)  # As the column `device` has them.
    # Threads such as autograd's, which work for the one that waits for them.
    helpers: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.threads = Numbering[Hashable]()
        self.kinds = Numbering[Kind]()
        self.amended_kinds: dict[int, Kind] = {}  # By number, where more was learnt later.
        self.labels = Numbering[Label]()
        self.operator_names = Numbering[Operator]()
        # `call` is the correlation id of its launch. `number` is a collective's in its sequence, or
        # a count of faults. `operator` is for a file that names it: otherwise `operators` tells.
        self.operations = Table(
            wide="start end call bytes", narrow="kind device stream number range operator"
        )
        # To the GPU's runtime. One that waits for the GPU has a kind.
        self.calls = Table(wide="start end id", narrow="thread kind")
        self.ranges = Table(wide="start end", narrow="thread label")
        self.operators = Table(wide="start end", narrow="thread name")

    def device(self, number: int, name: str = "", id_: str = "") -> Device:
        """Most files give no id. Any process may call its GPU 0, so ours names the process."""
        owner = (
            f"rank{self.rank}-" if self.rank is not None else f"pid{self.pid}-" if self.pid else ""
        )
        return Device(id_ or f"{owner}gpu{number}", name, number)


def operation(
    start: int,
    end: int,
    kind: int,
    device: int,
    *,
    call: int | None = None,
    stream: int | None = None,
    size: int | None = None,
    number: int = NONE,
    operator: int = NONE,
) -> Row:
    """A row of `Activity.operations`."""
    stream = stream if stream is not None and 0 <= stream < 1 << 31 else NONE
    return start, end, call or NONE, size or 0, kind, device, stream, number, NONE, operator
