import pytest

from otel_gpu.export import exit_deadline

REQUEST = 1 << 20


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 1000.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(exit_deadline, "time", clock := Clock())
    return clock


def drain(clock, wait, seconds_each, requests=100):
    """Returns how many requests arrive."""
    for sent in range(requests):
        if wait.left() < seconds_each:
            clock.now += wait.left()
            return sent
        clock.now += seconds_each
        wait.delivered(REQUEST)
    return requests


@pytest.mark.parametrize("seconds_each", [0.05, 0.3, 0.6, 1.0, 100])
@pytest.mark.parametrize("backlogs", [(100, 1, 1), (1, 1, 1), (0, 100, 1), (1, 0, 100)])
def test_one_exits_waits_share_their_time(clock, seconds_each, backlogs):
    began, waits = clock.now, exit_deadline._Exit()
    for backlog in backlogs:
        with waits.turn_to_wait() as seconds:
            drain(clock, exit_deadline.Deadline(seconds), seconds_each, backlog)
    assert clock.now - began <= 1.501

    clock.now += 60
    with waits.turn_to_wait() as seconds:
        assert seconds == 1.1


@pytest.mark.parametrize(("seconds_each", "arrive"), [(0.1, 100), (0.2, 100), (0.25, 4)])
def test_only_a_healthy_pace_earns_time(clock, seconds_each, arrive):
    assert (
        drain(clock, exit_deadline.Deadline(1.1, exit_deadline.HEALTHY_PACE), seconds_each)
        == arrive
    )


def test_earned_time_is_not_spent_on_silence(clock):
    wait = exit_deadline.Deadline(1.1, exit_deadline.HEALTHY_PACE)
    drain(clock, wait, 0.01)
    assert wait.left() == pytest.approx(1.1)
