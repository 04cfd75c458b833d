"""Options that several commands share."""

import pytest
import typer

from phasegate.cli.options import span_of_time, whole_number


@pytest.mark.parametrize(("text", "number"), [("1", 1), ("100", 100), ("30.0", 30), (" +3 ", 3)])
def test_a_whole_number_as_scripts_write_it(text, number):
    assert whole_number(1, 100)(text) == number


@pytest.mark.parametrize("text", ["0", "101", "-1", "2.5", "ten", "inf", ".0", ""])
def test_any_other_value_names_the_range(text):
    with pytest.raises(typer.BadParameter, match="Give a whole number from 1 to 100"):
        whole_number(1, 100)(text)


def test_a_range_may_be_open():
    assert whole_number(0)("86400") == 86400
    with pytest.raises(typer.BadParameter, match="of 0 or more"):
        whole_number(0)("-1")


@pytest.mark.parametrize(
    ("text", "seconds"), [("90d", 7_776_000), ("1h30m", 5400), (" 2 Weeks", 1_209_600), ("1.5H", 5400), ("0s", 0)]
)
def test_a_span_of_time(text, seconds):
    assert span_of_time(text) == seconds


@pytest.mark.parametrize("text", ["90", "", "-1d", "3 months", "6M", "5ms", "d", "1h30"])
def test_a_span_without_a_clear_unit_is_refused(text):
    with pytest.raises(typer.BadParameter, match="such as 30m"):
        span_of_time(text)
