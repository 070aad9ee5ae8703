"""The real amdsmi and pyzes, over doubles of their libraries."""

import ctypes
import sys
import uuid

import pytest
from devices.helpers import values
from doubles import fake_amd_smi, fake_level_zero

from otel_gpu.devices.discovery import Discovery
from otel_gpu.devices.telemetry import Telemetry
from support import fake_rocm, programs

GIB = 1 << 30
BINDINGS = ("amdsmi", "pyzes", "otel_gpu.devices.amd", "otel_gpu.devices.intel")


@pytest.fixture
def libraries(monkeypatch):
    doubles = {
        "libamd_smi.so": fake_amd_smi.Library(),
        "libze_loader.so.1": fake_level_zero.Library(),
    }
    load = ctypes.CDLL
    monkeypatch.setattr(
        ctypes, "CDLL", lambda path: doubles.get(str(path).rpartition("/")[2]) or load(path)
    )
    yield doubles.values()
    for name in [name for name in sys.modules if name.startswith(BINDINGS)]:
        del sys.modules[name]


@pytest.fixture
def read(libraries, monkeypatch, capsys):
    monkeypatch.setattr("otel_gpu.devices.telemetry._TIMEOUT", 30)
    telemetry = Telemetry(max_age=0)

    def read(device):
        telemetry.watch([device])
        return values(telemetry.read(), device)

    yield read
    telemetry.finish()
    assert capsys.readouterr() == ("", "")


def test_amd(libraries, read):
    library, _ = libraries
    assert read(fake_amd_smi.UUIDS[0])["hw.errors uncorrected"] == 0
    library.energy += 4_000_000
    library.thermal_cycles += 1
    library.uncorrected += 1
    library.xgmi_kilobytes += 5
    assert read(fake_amd_smi.UUIDS[0]) == {
        "hw.gpu.utilization general": 0.93,
        "hw.gpu.memory.usage": 48 * GIB,
        "hw.gpu.memory.limit": 192 * GIB,
        "hw.gpu.memory.utilization": 0.25,
        "hw.gpu.process.memory.usage": GIB,
        "hw.power": 610,
        "hw.power.limit": 750,
        "hw.energy": 61,
        "hw.temperature hotspot": 78,
        "hw.temperature memory": 66,
        "hw.gpu.clock.frequency compute": 2.1e9,
        "hw.gpu.clock.frequency memory": 1.3e9,
        "hw.gpu.throttled power": 0,
        "hw.gpu.throttled thermal": 1,
        "hw.gpu.throttled hardware": 0,
        "hw.status ok": 0,
        "hw.status degraded": 1,
        "hw.status failed": 0,
        "hw.errors corrected": 0,
        "hw.errors uncorrected": 1,
        "hw.gpu.io xgmi receive": 10 * 1024,
        "hw.gpu.io xgmi transmit": 5 * 1024,
    }


def test_amds_marks_for_not_supported_are_absent(read):
    assert read(fake_amd_smi.UUIDS[1]) == {
        "hw.gpu.memory.usage": 48 * GIB,
        "hw.gpu.memory.limit": 192 * GIB,
        "hw.gpu.memory.utilization": 0.25,
        "hw.power": 45,
        "hw.gpu.throttled unknown": 1,
    }


def test_an_amd_gpu_is_found_by_its_runtimes_id(read):
    assert read(str(uuid.UUID(bytes=b"0123456789abcdef")))["hw.power"] == 610
    assert read(str(uuid.UUID(bytes=b"fedcba9876543210"))) == {}


def test_amd_gpus_are_listed_under_the_ids_that_their_spans_bear(read):
    listed = [device.id for device in Discovery().find("amd", None)]
    assert listed == [fake_rocm.GPU_ID, fake_rocm.SECOND_GPU_ID]
    assert [read(device)["hw.power"] for device in listed] == [610, 45]


def test_intel(libraries, read):
    _, library = libraries
    assert not {"hw.power", "hw.gpu.utilization general"} & read(fake_level_zero.UUID).keys()
    library.microseconds += 2_000_000
    library.throttle_flags = 1
    assert read(fake_level_zero.UUID) == {
        "hw.gpu.utilization general": 0.75,
        "hw.gpu.memory.usage": 32 * GIB,
        "hw.gpu.memory.limit": 128 * GIB,
        "hw.gpu.memory.utilization": 0.25,
        "hw.gpu.process.memory.usage": GIB,
        "hw.power": 450,
        "hw.power.limit": 600,
        "hw.energy": 900,
        "hw.temperature gpu": 71,
        "hw.gpu.clock.frequency compute": 1.5e9,
        "hw.gpu.throttled power": 1,
        "hw.gpu.throttled thermal": 0,
        "hw.gpu.throttled hardware": 0,
        "hw.gpu.throttled configuration": 0,
        "hw.status ok": 1,
        "hw.status degraded": 0,
        "hw.status failed": 0,
        "hw.gpu.io pcie receive": 6_000_000,
        "hw.gpu.io pcie transmit": 2_000_000,
    }


def test_bindings_without_their_libraries_print_nothing():
    source = f"""
from otel_gpu.devices.discovery import Discovery
print([Discovery().find(vendor, {fake_level_zero.UUID!r}) for vendor in ("amd", "intel")])
"""
    process = programs.run([sys.executable, "-c", source])
    assert (process.stdout, process.stderr) == ("[[], []]\n", "")
