"""Version 3 of ROCm's rocpd schema, as rocprofiler-sdk 1.0 has it, and a way to fill it."""

import sqlite3
from collections import Counter
from uuid import UUID

SCHEMA_VERSION = "3"

_OF_PROCESS = "nid pid"
_TIMED = "nid pid tid start end"
_AXES = " ".join(f"{size}_size_{axis}" for size in ("workgroup", "grid") for axis in "xyz")
# Each table also starts with `id` and `guid`. A $ marks text, a # JSON, and a ~ a real number.
# ROCm's tools join several files' tables by position, so the order counts.
_TABLES = {
    "string": "$string",
    "info_node": "hash $machine_id $system_name $hostname $release $version $hardware_name "
    "$domain_name",
    "info_process": "nid ppid pid init fini start end $command #environment #extdata",
    "info_thread": "nid ppid pid tid $name start end #extdata",
    "info_agent": f"{_OF_PROCESS} $type absolute_index logical_index type_index uuid $name "
    "$model_name $vendor_name $product_name $user_name #extdata",
    "info_queue": f"{_OF_PROCESS} $name #extdata",
    "info_stream": f"{_OF_PROCESS} $name #extdata",
    "info_pmc": f"{_OF_PROCESS} agent_id $target_arch event_code instance_id $name $symbol "
    "$description $long_description $component $units $value_type $block $expression is_constant "
    "is_derived #extdata",
    "info_code_object": f"{_OF_PROCESS} agent_id $uri load_base load_size load_delta $storage_type "
    "#extdata",
    "info_kernel_symbol": f"{_OF_PROCESS} code_object_id $kernel_name $display_name kernel_object "
    "kernarg_segment_size kernarg_segment_alignment group_segment_size private_segment_size "
    "sgpr_count arch_vgpr_count accum_vgpr_count #extdata",
    "track": "nid pid tid name_id #extdata",
    "event": "category_id stack_id parent_stack_id correlation_id #call_stack #line_info #extdata",
    "arg": "event_id position $type $name $value #extdata",
    "pmc_event": "event_id pmc_id ~value #extdata",
    "region": f"{_TIMED} name_id event_id #extdata",
    "sample": "track_id timestamp event_id #extdata",
    "kernel_dispatch": "nid pid tid agent_id kernel_id dispatch_id queue_id stream_id start end "
    f"private_segment_size group_segment_size {_AXES} region_name_id event_id #extdata",
    "memory_copy": f"{_TIMED} name_id dst_agent_id dst_address src_agent_id src_address size "
    "queue_id stream_id region_name_id event_id #extdata",
    "memory_allocate": "nid pid tid agent_id $type $level start end address size queue_id "
    "stream_id event_id #extdata",
}
_TYPES = {"$": "TEXT", "#": "JSONB NOT NULL DEFAULT '{}'", "~": "REAL"}


class Tables:
    """Makes them in an empty database. Each has the run's id in its name, and a view without."""

    def __init__(self, connection: sqlite3.Connection, run: UUID) -> None:
        self._execute = connection.execute
        self._suffix = f"_{run}".replace("-", "_")
        self._ids: dict[tuple[object, ...], int] = {}
        self._counts: Counter[str] = Counter()
        self._create("metadata", "tag TEXT NOT NULL, value TEXT NOT NULL")
        for table, columns in _TABLES.items():
            declared = (
                f'"{column.lstrip("$#~")}" {_TYPES.get(column[0], "INTEGER")}'
                for column in columns.split()
            )
            self._create(table, ", ".join([f"guid TEXT NOT NULL DEFAULT '{run}'", *declared]))
        for tag, value in ("schema_version", SCHEMA_VERSION), ("uuid", self._suffix), ("guid", run):
            self.add("metadata", tag=tag, value=str(value))

    def _create(self, table: str, columns: str) -> None:
        name = f"rocpd_{table}{self._suffix}"
        self._execute(f"CREATE TABLE {name} (id INTEGER NOT NULL PRIMARY KEY, {columns})")
        self._execute(f"CREATE VIEW rocpd_{table} AS SELECT * FROM {name}")

    def next_id(self, table: str) -> int:
        return self._counts[table] + 1

    def add(self, table: str, **values: object) -> int:
        """Returns the row's id."""
        self._counts[table] += 1
        names, marks = '", "'.join(values), ", ".join("?" * len(values))
        statement = f'INSERT INTO rocpd_{table}{self._suffix} ("{names}") VALUES ({marks})'
        return self._execute(statement, list(values.values())).lastrowid or 0

    def find_or_add(self, table: str, **values: object) -> int:
        if (key := (table, *values.items())) not in self._ids:
            self._ids[key] = self.add(table, **values)
        return self._ids[key]

    def text(self, text: str) -> int:
        return self.find_or_add("string", string=text)
