"""The collector's pipelines, fed with plain OTLP."""

import os

import grpc
import pytest
import requests

from stack.otlp import FakeTempo, send, span
from stack.servers import Collector, Jaeger, Prometheus, load, wait_for

pytestmark = pytest.mark.slow


def to_tempo(start, *more, **options):
    tempo = start(FakeTempo())
    return tempo, start(Collector("tempo", *more, env={"TEMPO_ENDPOINT": tempo.grpc}, **options))


def test_all_together_sends_traces_to_both_stores(start):
    jaeger, tempo = start(Jaeger()), start(FakeTempo())
    env = {"JAEGER_ENDPOINT": jaeger.grpc, "TEMPO_ENDPOINT": tempo.grpc}
    collector = start(Collector("jaeger", "tempo", "all", env=env))
    sent = span(os.urandom(16))
    send(collector, [sent])
    assert wait_for(lambda: tempo.spans, "Tempo") == [sent]
    (stored,) = wait_for(lambda: jaeger.spans(sent.trace_id.hex()), "Jaeger")
    assert stored["spanID"] == sent.span_id.hex()


def test_a_request_above_the_grpc_limit_is_split(start):
    tempo, collector = to_tempo(start)
    send(collector, [span(os.urandom(16), kernel="k" * 1024) for _ in range(10_000)])
    wait_for(lambda: len(tempo.spans) == 10_000, "every span")


def test_the_stand_in_enforces_tempos_limits(start):
    tempo, collector = to_tempo(start)
    trace = os.urandom(16)
    send(collector, [span(trace, kernel="k" * 2049) for _ in range(2500)])
    wait_for(lambda: len(tempo.spans) + len(tempo.discarded) == 2500, "every span")
    assert 4_990_000 < sum(each.ByteSize() for each in tempo.spans) <= 5_000_000
    assert len(tempo.truncated) == 2500


@pytest.mark.parametrize("error", ["UNAVAILABLE", "RESOURCE_EXHAUSTED"])
def test_spans_outlast_an_outage_of_the_store_and_its_rate_limit(start, error):
    quick = {"exporters.otlp_grpc/tempo.retry_on_failure.initial_interval": "100ms"}
    tempo, collector = to_tempo(start, overrides=quick)
    tempo.error = grpc.StatusCode[error]
    sent = span(os.urandom(16))
    send(collector, [sent])
    wait_for(lambda: tempo.refusals >= 2, "a retry")
    tempo.error = None
    assert wait_for(lambda: tempo.spans, "the span") == [sent]


def test_spans_that_the_collector_cannot_deliver_match_the_alert(start):
    small = {"exporters.otlp_grpc/tempo.sending_queue.queue_size": 3_000_000}
    tempo, collector = to_tempo(start, overrides=small)
    prometheus = start(Prometheus("otlp", {"collector": collector.own_metrics}))

    def overflow():
        with pytest.raises(requests.HTTPError):
            send(collector, [span(os.urandom(16), kernel="k" * 3_000_000)])
        return prometheus.alerting("CollectorDroppedSpans")

    ((labels, _),) = wait_for(overflow, "the alert on a full queue")
    assert labels["exporter"] == "otlp_grpc/tempo"
    tempo.error = grpc.StatusCode.INVALID_ARGUMENT
    send(collector, [span(os.urandom(16))])
    wait_for(lambda: len(prometheus.alerting("CollectorDroppedSpans")) == 2, "that on a refusal")


def test_gateways_keep_slow_and_failed_traces_whole(start):
    sooner = {"processors.tail_sampling.decision_wait": "5s"}
    stores, gateways = zip(
        *(to_tempo(start, "gateway", overrides=sooner) for _ in range(2)), strict=True
    )
    first, second = (start(Collector.agent(gateways)) for _ in range(2))
    slow, failed, ordinary = ([os.urandom(16) for _ in range(count)] for count in (30, 30, 2000))
    traces = slow + failed + ordinary

    def kept(name):
        return {each.trace_id for store in stores for each in store.spans if each.name == name}

    def received():
        return sum(gateway.metric("receiver_accepted_spans") for gateway in gateways)

    # One rank's GPU work comes first, then the span that decides, from another node.
    send(first, [span(trace, "early") for trace in traces])
    wait_for(lambda: received() == len(traces), "the early spans")
    send(
        second,
        [
            span(trace, seconds=3 if trace in slow else 1, failed=trace in failed)
            for trace in traces
        ],
    )
    wait_for(lambda: kept("request") >= {*slow, *failed}, "the decisions")
    send(first, [span(trace, "late") for trace in traces])
    wait_for(lambda: kept("late") == kept("request") == kept("early"), "the late spans")

    assert 0 < len(kept("request") & set(ordinary)) < 60
    one, other = ({each.trace_id for each in store.spans} for store in stores)
    assert all((one, other))
    assert one.isdisjoint(other)


def test_the_gateway_waits_for_the_latest_gpu_span():
    wait = load("collector/gateway.yaml")["processors"]["tail_sampling"]["decision_wait"]
    longest_gpu_work, export_period, sdk_batch_delay = 10, 0.5, 5
    assert float(wait.removesuffix("s")) > longest_gpu_work + export_period + sdk_batch_delay
