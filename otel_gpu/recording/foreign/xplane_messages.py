"""Classes for the fields of XLA's xplane.proto that we read, without depending on TensorFlow."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
# Each field's number, and its type. A star marks a repeated one. On the wire, a map is a repeated
# message of a key and a value. A space's planes stay bytes, so that one is parsed at a time.
_MESSAGES = {
    "Space": {"planes": (1, "*bytes"), "hostnames": (4, "*string")},
    "Plane": {
        "name": (2, "string"),
        "lines": (3, "*Line"),
        "event_metadata": (4, "*Entry"),
        "stat_metadata": (5, "*Entry"),
        "stats": (6, "*Stat"),
    },
    "Entry": {"key": (1, "int64"), "value": (2, "Metadata")},
    "Metadata": {"name": (2, "string")},
    "Line": {
        "id": (1, "int64"),
        "name": (2, "string"),
        "timestamp_ns": (3, "int64"),
        "events": (4, "*Event"),
    },
    "Event": {
        "metadata_id": (1, "int64"),
        "offset_ps": (2, "int64"),
        "duration_ps": (3, "int64"),
        "stats": (4, "*Stat"),
    },
    "Stat": {
        "metadata_id": (1, "int64"),
        "uint64_value": (3, "uint64"),
        "int64_value": (4, "int64"),
        "str_value": (5, "string"),
        "ref_value": (7, "uint64"),
    },
}


@cache
def message_class(name: str) -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="xplane.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for field_name, (number, written) in fields.items():
            type_ = written.removeprefix("*")
            label = _Field.LABEL_OPTIONAL if type_ == written else _Field.LABEL_REPEATED
            field = message.field.add(name=field_name, number=number, label=label)
            if type_ in _MESSAGES:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{type_}"
            else:
                field.type = _Field.Type.Value(f"TYPE_{type_.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


class Plane:
    """One device's or one host's events, with their names looked up."""

    def __init__(self, encoded: bytes) -> None:
        plane = message_class("Plane").FromString(encoded)
        self.name: str = plane.name
        self.lines = plane.lines
        self._events = {entry.key: entry.value.name for entry in plane.event_metadata}
        self._stats = {entry.key: entry.value.name for entry in plane.stat_metadata}
        self.stats = self.stats_of(plane)

    def name_of(self, event: Any) -> str:
        return str(self._events.get(event.metadata_id, ""))

    def stats_of(self, holder: Any) -> dict[str, Any]:
        names = self._stats
        return {
            names.get(stat.metadata_id, ""): names.get(stat.ref_value, "")
            if stat.ref_value
            else stat.str_value or stat.uint64_value or stat.int64_value
            for stat in holder.stats
        }


def times_of(line: Any, event: Any) -> tuple[int, int]:
    """Its start and end in nanoseconds."""
    start = line.timestamp_ns + event.offset_ps // 1000
    return start, start + event.duration_ps // 1000
