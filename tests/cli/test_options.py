"""Options that several commands share."""

import pytest
import typer

from phasegate.cli.options import whole_number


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
