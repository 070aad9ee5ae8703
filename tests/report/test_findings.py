"""Each finding has a program that shows it, and one much like it that does not."""

import pytest
from report.recordings import by, record_ranks, report_of, tables

from otel_gpu import units


@pytest.fixture
def findings(record, folder):
    def run(source, **options):
        record(source, **options)
        return by("id", tables(folder)["findings"])

    return run


def test_launch_bound(findings):
    found = findings("""
        with span("decode"):
            for _ in range(600):
                cuda.kernel(duration=200)
    """)
    assert list(found) == ["launch_bound"]
    assert "600 kernels ran for 200 ns" in found["launch_bound"]["evidence"]
    assert 'Span "decode" has most of the launches' in found["launch_bound"]["evidence"]


def test_queued_kernels_are_not_launch_bound_whatever_their_gaps(findings):
    assert not findings("for _ in range(600): kernel(1), idle(1)")


def test_starved_even_with_no_span_sampled(findings):
    found = findings(
        """
        with span("train"):
            for _ in range(21):
                idle(8000), kernel(1000, blocks=1024), kernel(1000, blocks=1024)
    """,
        OTEL_TRACES_SAMPLER="always_off",
    )
    assert list(found) == ["starved"]
    assert found["starved"]["seconds"] == pytest.approx(20 * 8e-3, rel=0.02)
    assert "in ones of 8.00 ms or more" in found["starved"]["evidence"]
    assert "DataLoader" not in found["starved"]["advice"]


def test_the_span_that_starves_it_is_named(findings):
    found = findings("""
        for _ in range(12):
            with span("step"):
                with span("load"):
                    time.sleep(0.005), idle(5000), copy(5, 4096)
                kernel(500, blocks=1024)
    """)
    assert 'Span "step > load" takes ' in found["starved"]["evidence"]


def test_start_up_and_a_checkpoint_do_not_starve(findings):
    assert not findings("""
        for pause in 5e3, 2e4, 3e4, 1e5, 4e5, 2e6:
            kernel(5), idle(pause)
        for step in range(100):
            kernel(1000, blocks=1024), idle(3e6 if step == 50 else 5)
    """)


def test_a_pause_in_capture_does_not_starve(findings):
    assert not findings("""
        for _ in range(12):
            cuda.kernel(), otel_gpu.pause(), time.sleep(0.005), otel_gpu.resume()
    """)


LOOP = """
    with span("score"):
        for n in range(3000):
            kernel(2), idle(10)
            if n % {} == 0:
                cuda.synchronize()
"""


def test_needless_synchronisation(findings):
    found = findings(LOOP.format(10))
    assert list(found) == ["needless_synchronisation"]
    assert "300 times for 3,000 operations" in found["needless_synchronisation"]["evidence"]


def test_a_wait_for_each_step_is_not_needless_and_the_idle_time_is_still_explained(
    findings, folder
):
    assert not findings(LOOP.format(25))
    assert "of the idle time is in gaps of under 1 ms" in report_of(folder).verdict.text


UPLOADS = "for _ in range(20): copy(800, 8_000_000, pinned={}), kernel(800, blocks=1024)"


def test_pageable_copies(findings):
    found = findings(UPLOADS.format(0))
    assert list(found) == ["pageable_copies"]
    assert found["pageable_copies"]["evidence"] == (
        "In the whole run, 20 pageable copies moved 160 MB at 10.0 GB/s, in 16.0 ms."
    )


def test_pinned_copies(findings):
    assert not findings(UPLOADS.format(1))


SCALARS = "for _ in range(600): copy(2, 4, cuda.DEVICE_TO_HOST), kernel({}, blocks=1024)"


def test_tiny_copies(findings):
    found = findings(SCALARS.format(8))
    assert list(found) == ["tiny_copies"]
    assert found["tiny_copies"]["evidence"].startswith("600 copies of about 4 B")
    assert "one for every 10.0 µs" in found["tiny_copies"]["evidence"]


def test_a_tiny_copy_for_each_long_kernel(findings):
    assert not findings(SCALARS.format(900))


def test_low_occupancy(findings):
    found = findings("""
        for _ in range(20):
            kernel(900, "narrow", blocks=4096, threads=544), kernel(500, "lone", blocks=1)
    """)
    assert list(found) == ["low_occupancy"]
    assert found["low_occupancy"]["where"] == "narrow; lone"
    assert "can be 27% at most (limit: registers)" in found["low_occupancy"]["evidence"]


def test_cold_or_tuned_kernels_may_have_low_occupancy(findings):
    assert not findings("""
        for _ in range(20):
            kernel(900, "wide", blocks=4096), kernel(900, "sgemm", blocks=4), kernel(150, blocks=1)
    """)


CONVOLUTIONS = """
    for _ in range(30):
        kernel(200, {!r}, blocks=1024), kernel(500, {!r}, blocks=1024), kernel(300, blocks=1024)
"""


def test_layout_conversions_and_fp32_products(findings):
    found = findings(CONVOLUTIONS.format("nchwToNhwcKernel", "ampere_sgemm_128x64_nn"))
    assert list(found) == ["fp32_products", "layout_conversions"]
    assert "took 15.0 ms, which is 50% of all kernel time" in found["fp32_products"]["evidence"]
    assert "took 6.00 ms, which is 20% of all" in found["layout_conversions"]["evidence"]


def test_kernels_that_only_name_a_layout_or_use_tf32(findings):
    product = "sm80_xmma_fprop_implicit_gemm_indexed_tf32f32_tf32f32_f32_nhwckrsc_nchw"
    assert not findings(CONVOLUTIONS.format("max_pool_backward_nchw", product))


def test_a_faster_kernel_is_not_the_first_thing_to_try_on_a_gpu_that_mostly_copies(
    findings, folder
):
    source = "for _ in range(30): copy(1000, 10**7, pinned=1), kernel(100, 'ampere_sgemm_32x32_nn')"
    assert list(findings(source)) == ["fp32_products"]
    assert "with 30.0 ms at stake: copy less" in report_of(folder).verdict.text


def test_rounded_shares_add_up():
    assert units.percentages([1, 1, 1]) == [34, 33, 33]
    assert units.percentages([49.5, 49.5, 1]) == [50, 49, 1]


RANK = """
    rank = int(os.environ["RANK"])
    world = fake_nccl.Communicator(rank=rank, ranks=2)
    for step in range(12):
        late = {}
        kernel(1000 if late and rank == 1 else 200, blocks=1024)
        world.call(**on_device(820 if late and rank == 0 else 20))
"""


def test_slow_rank(folder):
    record_ranks(folder, RANK.format("True"))
    (found,) = tables(folder)["findings"]
    assert (found["id"], found["where"].partition(" on ")[0]) == ("slow_rank", "rank 1")
    assert found["seconds"] == pytest.approx(12 * 800e-6)


def test_a_rank_that_only_starts_late_is_not_slow(folder):
    record_ranks(folder, RANK.format("step == 0"))
    assert not tables(folder)["findings"]


PAGES = """
    for way in {}:
        cuda.page(way, 65536, cause=cuda.BY_FAULT, **on_device(10)), idle(500)
"""


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (PAGES.format("[cuda.MOVE_TO_DEVICE, cuda.MOVE_TO_HOST] * 12"), "back at least 12 times"),
        (
            """
            cuda.page(cuda.THRASHING, times=30), cuda.page(cuda.MOVE_TO_DEVICE, 1000, times=30)
            cuda.page(cuda.MOVE_TO_HOST, 1000, cause=cuda.BY_EVICTION, times=20)
            """,
            "thrashing 30 times; 20.0 kB were evicted",
        ),
    ],
    ids=["ping-pong", "the driver's word"],
)
def test_page_thrashing(findings, source, cause):
    found = findings(source)
    assert list(found) == ["page_thrashing"]
    assert cause in found["page_thrashing"]["evidence"]


def test_pages_that_go_once_each_way_do_not_thrash(findings):
    assert not findings(PAGES.format("[cuda.MOVE_TO_DEVICE] * 12 + [cuda.MOVE_TO_HOST] * 12"))
