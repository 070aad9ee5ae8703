import pytest

from otel_gpu.export import exit_deadline
from support.in_process import GivenClock

REQUEST = 1 << 20


@pytest.fixture
def clock():
    return GivenClock()


def drain(clock, wait, seconds_each, requests=100):
    """Returns how many requests arrive."""
    for sent in range(requests):
        if wait.left() < seconds_each:
            clock.seconds += wait.left()
            return sent
        clock.seconds += seconds_each
        wait.delivered(REQUEST)
    return requests


@pytest.mark.parametrize("seconds_each", [0.05, 0.3, 0.6, 1.0, 100])
@pytest.mark.parametrize("backlogs", [(100, 1, 1), (1, 1, 1), (0, 100, 1), (1, 0, 100)])
def test_one_exits_waits_share_their_time(clock, seconds_each, backlogs):
    began, waits = clock.seconds, exit_deadline.ExitBudget(clock)
    for backlog in backlogs:
        with waits.next_wait() as seconds:
            drain(clock, exit_deadline.Deadline(seconds, clock=clock), seconds_each, backlog)
    assert clock.seconds - began <= 1.501

    clock.seconds += 60
    with waits.next_wait() as seconds:
        assert seconds == 1.1


@pytest.mark.parametrize(("seconds_each", "arrive"), [(0.1, 100), (0.2, 100), (0.25, 4)])
def test_only_a_healthy_pace_extends_the_wait(clock, seconds_each, arrive):
    assert (
        drain(clock, exit_deadline.Deadline(1.1, exit_deadline.HEALTHY_PACE, clock), seconds_each)
        == arrive
    )


def test_an_extended_wait_still_ends_at_a_silence(clock):
    wait = exit_deadline.Deadline(1.1, exit_deadline.HEALTHY_PACE, clock)
    drain(clock, wait, 0.01)
    assert wait.left() == pytest.approx(1.1)
