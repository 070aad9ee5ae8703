"""What PyTorch writes beside a collective's kernel: its kind, its size and its process group."""

import hashlib
import re

from otel_gpu.recording.foreign.activity import Activity, Group, Kind
from otel_gpu.recording.foreign.kineto_events import Args
from otel_gpu.schema import CollectiveKind

# The first that is in the name, without its underscores, as in "_allgather_base".
_KINDS = {
    "allreduce": CollectiveKind.ALL_REDUCE,
    "allgather": CollectiveKind.ALL_GATHER,
    "reducescatter": CollectiveKind.REDUCE_SCATTER,
    "alltoall": CollectiveKind.ALL_TO_ALL,
    "broadcast": CollectiveKind.BROADCAST,
    "barrier": CollectiveKind.BARRIER,
    "reduce": CollectiveKind.REDUCE,
    "gather": CollectiveKind.GATHER,
    "scatter": CollectiveKind.SCATTER,
    "send": CollectiveKind.SEND,
    "recv": CollectiveKind.RECEIVE,
}
_DATA_TYPES = {
    "Float": ("float32", 4),
    "BFloat16": ("bfloat16", 2),
    "Half": ("float16", 2),
    "Double": ("float64", 8),
    "Char": ("int8", 1),
    "Byte": ("uint8", 1),
    "Bool": ("uint8", 1),
    "Int": ("int32", 4),
    "Long": ("int64", 8),
    "Float8_e4m3fn": ("float8_e4m3", 1),
    "Float8_e5m2": ("float8_e5m2", 1),
}


class Collectives:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._members: dict[int, str] = {}

    def describe(self, kernel: Kind, args: Args) -> tuple[int, int]:
        """The number of its kind, and its size as nccl-tests defines that."""
        name = args.collective.replace("_", "").lower()
        collective = next((kind for word, kind in _KINDS.items() if word in name), None)
        data_type, width = _DATA_TYPES.get(str(args.data_type), ("", 0))
        members = str(args.group_ranks)
        id_ = int.from_bytes(hashlib.sha256(f"{args.group_name} {members}".encode()).digest()[:8])
        self._members[id_] = members
        group = Group(id_, 0, args.group_size) if 0 < args.group_size < 1 << 32 else None
        kind = kernel._replace(collective=collective, group=group, data_type=data_type)
        elements = max(args.elements_in, args.elements_out)
        if collective == CollectiveKind.ALL_TO_ALL:
            elements = args.elements_in  # What this rank sends.
        return self._activity.kinds[kind], elements * width

    def finish(self) -> None:
        """Finds the process's place in each group, since its rank may stand after the events."""
        for kind, at in self._activity.kinds.items():
            if kind.group:
                group = self._placed(kind.group)
                self._activity.amended_kinds[at] = kind._replace(group=group)

    def _placed(self, group: Group) -> Group | None:
        rank = self._activity.rank
        if rank is not None and group.ranks == self._activity.world_size:
            return group._replace(rank=rank)
        # A long list is cut short in the file.
        listed = self._members[group.id].partition("...")[0]
        members = [int(member) for member in re.findall(r"[0-9]+", listed)]
        return group._replace(rank=members.index(rank)) if rank in members else None
