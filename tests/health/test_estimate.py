"""Buckets of 0.9 GB that earn 5 MB/s, and are spent at up to 50 MB/s."""

import pytest

from phasegate.health.estimate import Bucket, Job, Need, Place, compare, seconds_on
from phasegate.health.link import Link

UPLOAD = Need(send_gb=0.8)


def place(out, inward=0.9, sure=True):
    return Place(Link(0.04, 0.4, 0.9, "set"), Bucket(out, 0.9, sure), Bucket(inward, 0.9, sure))


@pytest.mark.parametrize(
    ("at", "needs", "seconds"),
    [
        (place(0.9), [UPLOAD], 16),
        (place(0.02), [UPLOAD], 156),
        (place(0.02), [Need(receive_gb=0.8)], 16),
        (place(0.02), [Need(0.8, 0, 200)], 200),
        (place(0.02), [Need(seconds=100), UPLOAD], 156),
        (place(0.9), [Need(seconds=1000), UPLOAD, UPLOAD], 1140),
    ],
    ids=["full", "empty", "the other bucket", "slow anyway", "it earns while it computes", "but not past full"],
)
def test_the_time_on_one_builder(at, needs, seconds):
    assert seconds_on(at, needs) == pytest.approx(seconds)


def test_a_move_pays_for_the_upload_through_the_slow_link_and_the_arrival():
    job = Job([UPLOAD], leaving=[Need(send_gb=0.12)], arriving=[Need(seconds=7)])
    found = compare(job, place(0.02), place(0.9), wait_seconds=10)
    assert (found.there_seconds, found.move_seconds) == pytest.approx((56, 40)) and found.is_clear_gain


def test_a_small_gain_is_not_clear():
    found = compare(Job([UPLOAD]), place(0.4), place(0.45))
    assert found.there_seconds < found.here_seconds and not found.is_clear_gain


def test_a_size_that_is_not_sure_puts_the_cost_of_the_move_at_risk():
    risks = [compare(Job([UPLOAD]), place(0.02, sure=sure), place(0.9, sure=sure)).risk_seconds for sure in (1, 0)]
    assert risks == pytest.approx([0, 3])
