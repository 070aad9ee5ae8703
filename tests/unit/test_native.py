"""Runs each case of the C++ unit tests in this folder."""

from xml.etree import ElementTree

import pytest

from support import programs
from support.fake_cuda import DOUBLES

UNIT_TESTS = DOUBLES / "unit/unit_tests"
pytestmark = pytest.mark.skipif(not UNIT_TESTS.exists(), reason="needs doctest-dev at build time")


def cases() -> list[str]:
    if not UNIT_TESTS.exists():
        return []
    listing = programs.run([UNIT_TESTS, "--list-test-cases", "--reporters=xml"]).stdout
    names = [case.attrib["name"] for case in ElementTree.fromstring(listing).iter("TestCase")]
    assert names
    return names


@pytest.mark.parametrize("case", cases())
def test_native(case: str) -> None:
    # doctest reports on stdout, and programs.run() shows stderr.
    done = programs.run([UNIT_TESTS, f"--test-case={case}", "--out=/dev/stderr"])
    # It also exits with 0 if it finds no such case, as when a name has a comma in it.
    assert " 1 passed | 0 failed" in " ".join(done.stderr.split())
