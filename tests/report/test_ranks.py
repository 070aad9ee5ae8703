"""Which rank is late, in which steps and phase, and what that costs the job."""

import random

from pytest import approx  # noqa: PT013
from report.recordings import record_ranks, tables
from report.timelines import train


def findings(folder, each, ranks=4):
    for rank in range(ranks):
        train(
            folder, lambda step, rank=rank: {"wait": 0.002, **each(rank, step)}, rank=rank
        ).finish()
    return tables(folder)["findings"]


def test_a_rank_that_lags_in_some_steps(folder):
    def each(rank, step):
        return {} if step < 30 else {"data": 0.011} if rank == 2 else {"wait": 0.012}

    late, *_ = findings(folder, each)
    assert (late["id"], late["where"], late["seconds"]) == (
        "slow_rank",
        "rank 2 on host",
        approx(0.3),
    )
    assert late["evidence"].startswith("Rank 2 is about 10.0 ms late in 30 of steps 30 to 59.")
    assert "went to waiting for data" in late["evidence"]


def test_a_rank_with_a_slower_gpu(folder):
    (late,) = findings(folder, lambda rank, _: {"compute": 0.026} if rank == 3 else {"wait": 0.008})
    assert (late["where"], late["seconds"]) == ("rank 3 on host", approx(59 * 0.006))
    assert "went to GPU operations that ran longer" in late["evidence"]


def test_a_single_pause_is_one_finding_and_not_a_slow_step_on_every_rank(folder):
    def each(rank, step):
        if rank == 1:
            return {"after": 0.7} if step == 19 else {}
        return {"wait": 0.702} if step == 20 else {}

    (late,) = findings(folder, each)
    assert late["evidence"] == (
        "Rank 1 paused before step 20, and the other ranks waited 700 ms for it. "
        "Its time went to host code outside the phases. That cost the job 700 ms."
    )


def test_ranks_that_take_turns_to_be_last(folder):
    last = random.Random(1).choices(range(2), k=60)

    def each(rank, step):
        return {"compute": 0.025} if rank == last[step] else {"wait": 0.007}

    assert not findings(folder, each, ranks=2)


def test_a_pause_between_the_programs_own_steps(folder):
    source = """
        rank = int(os.environ["RANK"])
        world = fake_nccl.Communicator(rank=rank, ranks=2)
        for number in range(20):
            idle(300_000 if (rank, number) == (1, 12) else 0)
            step = trace.get_tracer("test").start_span("step", start_time=clock)
            with trace.use_span(step):
                kernel(900, blocks=1024)
                for _ in range(301 if (rank, number) == (0, 12) else 1):
                    world.call(**on_device(1000))
            step.end(clock)
    """
    record_ranks(folder, source)
    (late,) = tables(folder)["findings"]
    assert late["evidence"].startswith(
        "Rank 1 paused before step 12, and rank 0 waited 300 ms for it. "
        "Its time went to something outside its recorded steps."
    )


def test_the_slowest_steps_have_the_late_rank_and_not_every_rank_that_waited(folder):
    def each(rank, step):
        if step in (20, 40):
            return {"data": 20 / step} if rank == step // 2 else {"wait": 20 / step + 0.003}
        return {"after": 0.1} if (rank, step) == (3, 50) else {}

    findings(folder, each, ranks=24)
    rows = tables(folder)["slowest"]
    assert [(row["process"], row["number"], row["cause"]) for row in rows if row["cause"]] == [
        ("rank 10", 20, "waiting for data"),
        ("rank 20", 40, "waiting for data"),
        ("rank 3", 50, "host code outside the phases"),
    ]
    assert len({row["number"] for row in rows}) == len(rows) == 20
