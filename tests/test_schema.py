"""Every name that otel-gpu exports is spelt in otel_gpu/schema.py, and nowhere else in the product.

The tests spell the names out on purpose, since they hold the public contract.
"""

import re
from pathlib import Path

import pytest

from otel_gpu import schema
from support.programs import ROOT

# Names with no dot, such as "status", are also plain words, so the check leaves them alone.
DOTTED_NAMES = [
    text
    for group in vars(schema).values()
    if isinstance(group, type)
    for name, text in vars(group).items()
    if name.isupper() and "." in text
]
# The prefixes also catch a name that the schema lacks, and one that is put together from parts.
LITERAL = re.compile(rf"""["'](?:gpu\.|hw\.|(?:{"|".join(map(re.escape, DOTTED_NAMES))})["'])""")


def test_no_source_spells_a_name():
    sources = [
        path
        for folder in ("cpp", "otel_gpu")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".h", ".cpp", ".js", ".html")
        and path.relative_to(ROOT) != Path("otel_gpu/schema.py")
    ]
    assert {path.suffix for path in sources} >= {".py", ".cpp"}
    found = [
        f"{path.relative_to(ROOT)}:{number}: {line.strip()}"
        for path in sources
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1)
        if LITERAL.search(line)
    ]
    assert not found, "\n".join(["take these names from otel_gpu/schema.py:", *found])


@pytest.mark.parametrize(
    ("line", "is_literal"),
    [
        ('values["gpu.not_in_the_schema"] = 1;', True),
        ('f"gpu.copy.{what}"', True),
        ("labels['hw.id']", True),
        ('process.by("otel_gpu.dropped")', True),
        ('start("train.step")', True),
        ('import_module("otel_gpu.instrumentor")', False),
        ("# From the totals of gpu.work spans.", False),
    ],
)
def test_what_counts_as_spelling_a_name(line, is_literal):
    assert bool(LITERAL.search(line)) == is_literal
