"""The reference says what the source declares, and the docs' links lead somewhere."""

import re

import pytest

from otel_gpu import schema, settings
from support.programs import ROOT

REFERENCE = (ROOT / "docs/reference.md").read_text()


def declared_in(group):
    return [text for name, text in vars(group).items() if name.isupper()]


def test_settings():
    documented = re.findall(r"^\| `(OTEL_\w+)` \| ?`?(\w*)`? \|", REFERENCE, re.MULTILINE)
    defaults = {s.name: "" if s.default is None else str(s.default).lower() for s in settings.ALL}
    assert dict(documented) == defaults


def test_metrics():
    declared = [(metric, metric.unit) for metric in declared_in(schema.Metric)]
    documented = re.findall(r"^\| `([\w.]+)` \| [^|]+ \| `([^`]+)` \|", REFERENCE, re.MULTILINE)
    assert sorted(documented) == sorted(declared)


def test_attributes():
    declared = {schema.SpanName.WORK, *declared_in(schema.Attribute)}
    metrics = set(declared_in(schema.Metric))
    documented = set(re.findall(r"`([\w.]+)`", REFERENCE))
    assert declared <= documented
    assert {name for name in documented if name.startswith(("gpu.", "hw."))} <= declared | metrics


def test_reasons_for_loss():
    declared = declared_in(schema.Loss)
    table = REFERENCE.partition("| `reason` | Counts")[2]
    assert re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE) == declared


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links(page):
    for path, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.+?)\)", page.read_text())
    ):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_files_that_the_docs_name_exist():
    pages = "\n".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    named = set(re.findall(r"`((?:cpp|otel_gpu|scripts|benchmarks)/[\w./-]+)", pages))
    assert named
    assert {path for path in named if not (ROOT / path).exists()} == set()
