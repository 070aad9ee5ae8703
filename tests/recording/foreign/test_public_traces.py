"""Files that the real profilers wrote, on real GPUs."""

import pytest

from otel_gpu.recording import foreign
from otel_gpu.recording.loader import load
from otel_gpu.recording.totals import group
from support.programs import ROOT

TRACES = ROOT.parent / "shared/data/traces"
pytestmark = pytest.mark.skipif(not TRACES.is_dir(), reason=f"{TRACES} is absent")


@pytest.mark.parametrize(
    ("name", "kernels", "nanoseconds", "devices", "span"),
    [
        ("sampled_rank-0.json.gz", 1154, 606_519_000, 1, "ProfilerStep > ## backward ##"),
        ("sampled_rank-1.json.gz", 1104, 651_026_000, 1, "ProfilerStep > ## forward ##"),
        ("vllm_decode.json.gz", 425, 10_674_517, 1, "execute_32_context_0"),
        ("h100_2gpu_1s.sqlite", 3442, 44_829_522, 2, "FSDP::pre_forward (shared)"),
        ("jax_mi300.xplane.pb", 235, 28_137_077, 8, "jit_forward_3d_conv"),
    ],
)
def test_counts_times_and_categories(tmp_path, name, kernels, nanoseconds, devices, span):
    foreign.convert(TRACES / name, tmp_path, pytest.fail)
    recording = load(tmp_path)
    by_type = group(recording.processes, "gpu.operation.duration", "gpu.operation.type")
    counted = by_type["kernel",], by_type["collective",]
    assert sum(amount.count for amount in counted) == kernels
    assert round(sum(amount.total for amount in counted) * 1e9) == nanoseconds
    assert len(list(recording.devices())) == devices
    assert any(node.name.startswith(span) and node.total["time"] for node in recording.tree)
    by_category = group(recording.processes, "gpu.kernel.time", "gpu.kernel.category")
    assert by_category["other",].total <= 0.05 * by_type["kernel",].total
