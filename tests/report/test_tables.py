import csv
import gzip
import json
import statistics

import pytest
from doubles import nvml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from pytest import approx  # noqa: PT013
from report.recordings import HOSTILE, append, by, tables

from otel_gpu.cli import report as command
from support import programs

A100 = programs.ROOT.parent / "shared/data/a100_ddp_rank0.json.gz"
BUCKET = 0.022  # Half the width of a histogram's.


def test_a_jobs_devices_kernels_and_transfers(job_report):
    data, _ = job_report
    assert [(p["label"], p["rank"]) for p in data["processes"]] == [("rank 0", 0), ("rank 1", 1)]
    for device, collective in zip(data["devices"], (900, 100), strict=True):
        assert (device["device"], device["model"], device["device_id"]) == (
            "GPU 0",
            "Fake H100",
            nvml.FIRST,
        )
        assert device["busy"] == approx((10 + 20 * (400 + 1500 + collective)) * 1e-6, rel=0.01)
        assert device["busy"] + device["idle"] == approx(max(device["captured"], device["busy"]))
    gemm = data["kernels"][0]
    assert [gemm[key] for key in ("kernel", "category", "count", "blocks")] == [
        "gemm",
        "matmul",
        200,
        1024,
    ]
    assert (gemm["time"], gemm["max"]) == approx((0.06, 500e-6))
    assert (gemm["p50"], gemm["p90"]) == approx((300e-6, 500e-6), rel=BUCKET)
    assert data["transfers"] == [
        {
            "direction": "host_to_device",
            "host_memory": "pageable",
            "count": 40,
            "size_p50": 4e6,
            "size": 160e6,
            "time": approx(0.016),
            "bandwidth": approx(10e9),
        }
    ]
    assert (data["dropped"], data["notes"]) == ([], [])


def test_a_span_has_its_descendants_time(job_report):
    spans = by("span", job_report[0]["spans"])
    assert list(spans)[:4] == ["step", "step > forward", "step > reduce", "step > load"]
    step = spans["step"]
    assert (step["calls"], step["operations"], step["own_gpu_time"]) == (40, 40 * 9, 0)
    assert step["gpu_time"] == approx(0.06 + 0.02 + 0.002 + 0.016)
    assert spans["step > load"]["copied"] == step["copied"] == 160e6
    assert 0 < step["waits"] < step["wall"]
    assert spans["(no span)"]["gpu_time"] == approx(6e-6)


def test_collectives_name_the_straggler_and_the_overlap(job_report):
    data, _ = job_report
    (all_reduce,) = data["collectives"]
    assert [all_reduce[key] for key in ("count", "size", "straggler")] == [40, 160e6, "rank 1"]
    assert [rank["overlap"] for rank in data["ranks"]] == approx([50 / 900, 50 / 100], rel=0.05)


def test_a_shared_cards_energy_counts_once(job_report):
    (card,) = job_report[0]["power"]
    assert (card["process"], card["power_limit"]) == ("rank 0, rank 1", 700)
    assert card["peak_power"] == max(350.5, card["mean_power"])
    assert card["energy"] > 0
    assert card["mean_power"] == approx(350, rel=0.4)  # Twice that if it were summed.


def test_csv_holds_the_json_and_no_formula(job_report):
    data, out = job_report
    assert {path.stem for path in out.glob("*.csv")} == data.keys() - {"version", "notes"}
    with (out / "spans.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["gpu_time"]) for row in rows] == [row["gpu_time"] for row in data["spans"]]
    assert {row["span"] for row in data["spans"]} > set(HOSTILE)
    assert {row["span"] for row in rows} > {HOSTILE[0], f"'{HOSTILE[1]}", repr(HOSTILE[3])}


@pytest.mark.parametrize("terminal", [{}, {"FORCE_COLOR": "1", "COLUMNS": "200"}])
def test_names_stay_text_in_a_terminal(job, capsys, monkeypatch, terminal):
    for name, value in terminal.items():
        monkeypatch.setenv(name, value)
    command.report(job)
    printed = capsys.readouterr().out
    assert all(name in printed for name in (*HOSTILE[:3], repr(HOSTILE[3])))
    assert "\x1b[2J" not in printed
    assert "One rank keeps the others waiting" in printed


def test_one_rank_can_be_chosen(job):
    data = tables(job, ranks=[1])
    assert [device["process"] for device in data["devices"]] == ["rank 1"]
    assert data["kernels"][0]["count"] == 100
    assert tables(job, pids=[data["processes"][0]["pid"]]) == data


def test_totals_need_neither_the_budget_nor_the_sampler(record, folder):
    record(
        """
        from opentelemetry.trace import NonRecordingSpan, SpanContext, set_span_in_context
        unsampled = set_span_in_context(NonRecordingSpan(SpanContext(1, 1, True)))
        for name, parent in ("kept", None), ("not kept", unsampled):
            with span(name, parent):
                for n in range(1, 1001):
                    kernel(n / 10, "ramp"), kernel(1, f"rare_{n}"), idle(3)
                otel_gpu.flush()
    """,
        OTEL_GPU_MAX_SPANS_PER_TRACE="10",
    )
    data = tables(folder)
    ramp, *rare = data["kernels"]
    assert (ramp["count"], len(rare), {kernel["count"] for kernel in rare}) == (2000, 1000, {2})
    assert [ramp[key] for key in ("p50", "p90", "p99")] == approx([50e-6, 90e-6, 99e-6], rel=BUCKET)
    half = approx(0.05005 + 0.001)
    assert {row["span"]: row["gpu_time"] for row in data["spans"]} == {
        "kept": half,
        "(not sampled, or lost)": half,
    }
    assert {row["span"]: row["own_gpu_time"] for row in data["span_names"]} == {
        "kept": half,
        "not kept": half,
    }
    assert data["devices"][0]["gaps"] == approx(1999 * 3e-6, rel=0.02)


def test_work_that_only_links_to_an_ended_span_is_not_that_spans(record, folder):
    record("""
        from support.nvtx import annotate
        with span("request") as request:
            kernel(1)
        with trace.use_span(request):
            kernel(1), kernel(1)
            with annotate("late"):
                kernel(1)
    """)
    spans = {row["span"]: row["operations"] for row in tables(folder)["spans"]}
    assert spans == {"request": 1, "(no span)": 2, "late": 1}


def test_work_in_a_trace_of_its_own_stays_with_its_span(record, folder):
    record("""
        with span("job"):
            for _ in range(2100):
                with span("step"):
                    kernel(1)
    """)
    spans = by("span", tables(folder)["spans"])
    assert {name: row["operations"] for name, row in spans.items()} == {
        "job": 2100,
        "job > step": 2100,
    }


def test_steps_are_split_by_what_the_device_did(record, folder):
    record("kernel(1)")
    request = ExportTraceServiceRequest()
    of_scope = request.resource_spans.add().scope_spans.add(scope={"name": "otel_gpu"})
    for step, idle in enumerate((0.9, 0.002, 0.006), 1):
        times = {"start_time_unix_nano": step * 10**9, "end_time_unix_nano": step * 10**9 + 1}
        span = of_scope.spans.add(name="train.step", span_id=step.to_bytes(8), **times)
        span.attributes.add(key="gpu.step.number").value.int_value = step
        work = of_scope.spans.add(name="gpu.work", parent_span_id=step.to_bytes(8), **times)
        for part, time in {
            "compute": 0.005,
            "communication": 0.001,
            "copy": 0,
            "idle": idle,
        }.items():
            work.attributes.add(key=f"gpu.step.{part}_time").value.double_value = time
    append(next(folder.glob("*.traces.otlp")), request)
    (steps,) = tables(folder)["steps"]
    keys = "steps", "p50", "max", "compute", "communication", "copy", "idle"
    assert [steps[key] for key in keys] == approx([3, 0.010, 0.906, 0.5, 0.1, 0, 0.4])


def test_losses_and_faults(record, folder):
    record("""
        cuda.kernel(start=5, end=1), cuda.page(cuda.GPU_FAULT, 3, times=2)
        cuda.page(cuda.MOVE_TO_DEVICE, 4000, cause=cuda.BY_USER, times=5)
    """)
    data = tables(folder)
    assert [(row["reason"], row["count"]) for row in data["dropped"]] == [("invalid_time", 1)]
    assert [(row["event"], row["count"], row["bandwidth"]) for row in data["paging"]] == [
        ("gpu page faults", 6, None),
        ("migration host_to_device", 5, approx(4e9)),
    ]


@pytest.mark.skipif(not A100.exists(), reason=f"{A100} is absent")
def test_a_real_training_run(record, folder):
    record(f"""
        import gzip, json, random
        events = json.load(gzip.open({str(A100)!r}))
        origin = min(event["ts"] for event in events)
        random.Random(1).shuffle(events)
        for event in events:
            if event["cat"] == "kernel":
                start = clock + round((event["ts"] - origin) * 1000)
                length = min(round(event["dur"] * 1000), 10**6)  # A longer one would be running.
                cuda.kernel(event["name"], start=start, duration=length)
    """)
    events = json.loads(gzip.decompress(A100.read_bytes()))
    kernels, (device,) = map(tables(folder).get, ("kernels", "devices"))
    ran = [(e["ts"], e["ts"] + min(e["dur"], 1000)) for e in events if e["cat"] == "kernel"]
    first_to_last = max(end for _, end in ran) - min(ran)[0]
    assert device["busy"] + device["gaps"] == approx(first_to_last / 1e6, rel=1e-4)
    assert sum(kernel["count"] for kernel in kernels) == 2700 - 21
    times = [event["dur"] / 1e6 for event in events if "max_pool_backward" in event["name"]]
    (pool,) = (kernel for kernel in kernels if "max_pool_backward" in kernel["kernel"])
    assert (pool["count"], pool["time"]) == (len(times), approx(sum(times)))
    assert pool["p50"] == approx(statistics.median_low(times), rel=BUCKET)
