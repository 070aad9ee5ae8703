"""OpenTelemetry's private names stand only in otel_gpu/sdk/internals.py."""

import ast
import re
from pathlib import Path

import opentelemetry
import pytest

from support.programs import ROOT

PRIVATE = r"(?<!\w)_[A-Za-z]\w*"
# What BaseInstrumentor documents for its subclasses to define.
FOR_SUBCLASSES = {"_instrument", "_uninstrument"}
# CPython's and PyTorch's private names that OpenTelemetry happens to have too.
OF_OTHERS = {"otel_gpu/sdk/threads.py": {"_context"}, "otel_gpu/threads.py": {"_signal"}}


@pytest.fixture(scope="module")
def sdk_names():
    """The private attributes, functions, classes, constants and modules that it defines."""
    defining = re.compile(rf"(?:self\.|def |class |^)({PRIVATE})", re.MULTILINE)
    names = set()
    for folder in map(Path, opentelemetry.__path__):
        for path in folder.rglob("*.py"):
            if "semconv" not in path.parts:
                names.update(defining.findall(path.read_text()))
                names.update(re.findall(PRIVATE, str(path.relative_to(folder))))
    return names


def used_in_python(source):
    """The private names of other objects and modules, also where a string spells them."""
    nodes = list(ast.walk(ast.parse(source)))
    of_opentelemetry = {
        alias.asname or alias.name
        for node in nodes
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("opentelemetry")
        for alias in node.names
    }
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id="self" | "cls")):
                continue
            case ast.Attribute(attr=text) | ast.alias(name=text) | ast.keyword(arg=str(text)):
                pass
            case ast.ImportFrom(module=str(text)):
                pass
            case ast.Constant(value=str(text)) if re.fullmatch(r"[\w.:]+", text):
                pass
            case ast.ClassDef(bases=bases) if of_opentelemetry & set(map(ast.unparse, bases)):
                text = " ".join(one.name for one in node.body if isinstance(one, ast.FunctionDef))
            case _:
                continue
        yield from re.findall(PRIVATE, text)


def used_in_cpp(source):
    return re.findall(rf'"({PRIVATE})"', source)


def test_no_other_file_has_one(sdk_names):
    found = {}
    for pattern, used_in in {
        "otel_gpu/**/*.py": used_in_python,
        "cpp/py*/**/*.cpp": used_in_cpp,
        "cpp/py*/**/*.h": used_in_cpp,
    }.items():
        for path in ROOT.glob(pattern):
            name = str(path.relative_to(ROOT))
            allowed = FOR_SUBCLASSES | OF_OTHERS.get(name, set())
            if names := sdk_names.intersection(used_in(path.read_text())) - allowed:
                found[name] = names
    assert "_active_span_processor" in found.pop("otel_gpu/sdk/internals.py")
    assert found == {}


@pytest.mark.parametrize(
    ("used_in", "source"),
    [
        (used_in_python, "reader._collect"),
        (used_in_python, "self.reader._collect = None"),
        (used_in_python, "getattr(provider, '_sdk_config', None)"),
        (used_in_python, "vars(self).update(_export_lock=None)"),
        (used_in_python, "from opentelemetry.trace.propagation import _SPAN_KEY"),
        (used_in_python, "from opentelemetry.sdk._configuration import anything"),
        (used_in_python, "import_module('opentelemetry.sdk._configuration')"),
        (
            used_in_python,
            "from opentelemetry.x import Base\nclass A(Base):\n def _receive_metrics(): pass",
        ),
        (used_in_cpp, 'PyObject_GetAttrString(span, "_end_time");'),
    ],
)
def test_each_way_to_use_one_is_noticed(sdk_names, used_in, source):
    assert sdk_names.intersection(used_in(source))
