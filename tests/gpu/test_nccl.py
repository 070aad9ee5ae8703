"""Two real NCCL ranks that share one GPU, over loopback sockets."""

from collections import Counter, defaultdict

import pytest

from support import programs
from support.steps import lineage, phases, split, steps

RANK = """
    os.environ["NCCL_HOSTID"] = os.environ["RANK"]  # NCCL refuses two ranks of one host on a GPU.
    import torch, torch.distributed as dist
    dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
    rank = dist.get_rank()
    x = torch.ones(1024, device="cuda")
    dist.all_reduce(x), torch.cuda.synchronize()
"""
TORCHRUN = 'from support.programs import two_ranks\ntwo_ranks("ranks/app.py")'


@pytest.fixture
def two_ranks(traced, tmp_path):
    def run(source, **variables):
        (tmp_path / "ranks").mkdir()
        programs.write_program(
            tmp_path / "ranks",
            RANK,
            source,
            "torch.cuda.synchronize(), dist.destroy_process_group()",
        )
        network = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "OMP_NUM_THREADS": "1"}
        return traced(TORCHRUN, timeout=90, **network, **variables)

    return run


def collectives(got):
    """By the name of their application span, then by rank."""
    found = defaultdict(lambda: ([], []))
    for span in got.operations:
        if span.attributes.get("gpu.operation.type") == "collective":
            found[got.owner(span)][span.resource["gpu.rank"]].append(span)
    return found


def facts(spans):
    return [(span.name, span.attributes.get("gpu.collective.size")) for span in spans]


def test_each_kind_has_its_size_and_one_id_on_both_ranks(two_ranks):
    got = two_ranks("""
        print("NCCL", *{line.split()[-1] for line in open("/proc/self/maps") if "libnccl" in line})
        double = torch.ones(2048, device="cuda")
        def exchange():
            calls = [dist.P2POp(call, x.clone(), 1 - rank) for call in (dist.isend, dist.irecv)]
            [work.wait() for work in dist.batch_isend_irecv(calls)]
        def grouped():
            with dist._coalescing_manager():
                dist.all_reduce(x), dist.all_reduce(double)
        def many_messages():  # NCCL reports such a group in pieces.
            calls = [dist.P2POp(call, x.clone(), 1 - rank) for call in (dist.isend, dist.irecv) * 3]
            [work.wait() for work in dist.batch_isend_irecv(calls)]
        uneven = [x.clone(), double.clone()]  # PyTorch gathers these with a broadcast from each.
        for name, call in {
            "all_reduce": lambda: dist.all_reduce(x),
            "all_gather": lambda: dist.all_gather_into_tensor(double, x),
            "reduce_scatter": lambda: dist.reduce_scatter_tensor(x, double),
            "broadcast": lambda: dist.broadcast(x.to(torch.uint8), 0),
            "reduce": lambda: dist.reduce(x.bfloat16(), 0),
            "all_to_all": lambda: dist.all_to_all_single(x.clone(), x),
            "message": lambda: dist.recv(x, 0) if rank else dist.send(x, 1),
            "exchange": exchange,
            "grouped": grouped,
            "many messages": many_messages,
            "second broadcast": lambda: dist.broadcast(double, 1),
            "broadcasts": lambda: dist.all_gather(uneven, uneven[rank].clone()),
        }.items():
            with span(f"do {name}"):
                call()

        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            x.add_(1), dist.all_reduce(x), dist.broadcast(double, 0)
        with span("replay"):
            graph.replay(), graph.replay()
        torch.cuda.synchronize()
        del graph

        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256).cuda())
        for step in range(4):
            with span(f"step {step}"):
                model(torch.ones(8, 256, device="cuda")).sum().backward()
    """)
    found = collectives(got)
    print({owner: [facts(spans) for spans in ranks] for owner, ranks in found.items()})
    print(got.stdout, got.stderr)
    for owner, expected in {
        "do all_reduce": [("all_reduce", 4096)],
        "do all_gather": [("all_gather", 8192)],
        "do reduce_scatter": [("reduce_scatter", 8192)],
        "do broadcast": [("broadcast", 1024)],
        "do reduce": [("reduce", 2048)],
        "do all_to_all": [("all_to_all", 4096)],
        "do exchange": [("send_receive", 4096)],
        "do grouped": [("all_reduce", 12288)],
        "do many messages": [("send_receive", 12288)],
        "do second broadcast": [("broadcast", 8192)],
        "do broadcasts": [("broadcast", 12288)],
        "replay": [("all_reduce", 4096), ("broadcast", 8192)] * 2,
        "step 3": [("all_reduce", 4 * 257 * 256)],
    }.items():
        first, second = found[owner]
        assert Counter(facts(first)) == Counter(facts(second)) == Counter(expected), owner
        ids = [
            sorted(span.attributes.get("gpu.collective.id", "") for span in spans)
            for spans in (first, second)
        ]
        assert ids[0] == ids[1]
        assert all(ids[0]) or owner in ("do exchange", "do many messages")
    one, next_one = (found[f"do {name}"][0][0] for name in ("broadcast", "second broadcast"))
    assert next_one["gpu.collective.sequence"] == one["gpu.collective.sequence"] + 1
    assert list(map(facts, found["do message"])) == [[("send", 4096)], [("receive", 4096)]]
    assert not [point for point in got.points("gpu.kernel.launches") if "nccl" in str(point)]
    assert got.dropped == {}


def test_data_parallel_steps_show_who_waits_for_a_starved_rank(two_ranks):
    got = two_ranks("""
        from contextlib import nullcontext
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256).cuda())
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        collate = lambda _: time.sleep(0.05 * rank) or torch.ones(8, 256)
        for index, batch in enumerate(torch.utils.data.DataLoader(range(10), collate_fn=collate)):
            with nullcontext() if index % 2 else model.no_sync():
                loss = model(batch.cuda()).sum()
                loss.backward()
            if index % 2:
                optimizer.step(), optimizer.zero_grad(), loss.item()
    """)
    ranks = [[step for step in steps(got) if step.resource["gpu.rank"] == rank] for rank in (0, 1)]
    print([[(phases(got, step), split(got, step)) for step in own[2:4]] for own in ranks])
    for own in ranks:
        assert [step["gpu.step.number"] for step in own] == list(range(5))
        assert phases(got, own[3]) == "data forward backward data forward backward optimizer"
        (reduction,) = [span for span in got.named("all_reduce") if span.trace == own[3].trace]
        assert lineage(got, reduction) == "train.step/backward"
    waiting, starved = (split(got, own[3]) for own in ranks)
    assert waiting["communication"] > 0.05 > starved["communication"]
    assert starved["idle"] > 0.09


def test_the_straggler_and_the_rank_that_does_not_join(two_ranks):
    got = two_ranks(
        """
        import otel_gpu
        for _ in range(5):
            time.sleep(0.2 * rank)
            with span("late"):
                dist.all_reduce(x), torch.cuda.synchronize()
        otel_gpu.flush()
        time.sleep(4 * rank)
        dist.all_reduce(x), torch.cuda.synchronize()
        time.sleep(1)
    """,
        OTEL_METRIC_EXPORT_INTERVAL="200",
    )
    waited = [
        sum(span.end - span.start for span in spans) / 1e9 for spans in collectives(got)["late"]
    ]
    ages = [got.pending_ages(rank=rank) for rank in (0, 1)]
    print(f"\nseconds in collectives {waited}; greatest age {list(map(max, ages))}")
    assert waited[0] - waited[1] > 0.7
    assert max(ages[0]) > 2.5 > 1 > max(ages[1])
    assert ages[0][-1] == 0
