"""EventBridge's grammar for schedules."""

import pytest

from phasegate.pipeline.schedule import as_schedule


@pytest.mark.parametrize(
    "fields",
    [
        "30 4 ? * MON-FRI *",
        "30 4 ? * 6L *",
        "0 9 ? * 2#1 *",
        "0 9 ? * L 2030-2035",
        "0/15 20-2 ? * SAT,SUN *",
        "*/5 08,12-18/2 1,15 JAN-MAR,12 ? *",
        "0 0 L 1/3 ? *",
        "0 0 3W * ? *",
    ],
)
def test_a_schedule_that_eventbridge_takes(fields):
    assert as_schedule(f"Cron( {fields.lower()} )") == f"cron({fields})"


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        *((f"30 4 ? * {day} *", "weekday") for day in ("-1", "MON-FRY", "0", "3#6", "3#1,6#3", "JAN", "MONDAY", "2W")),
        *((f"{minute} 4 * * ? *", "minute") for minute in ("?", "H", "*/0", "*/60", "1,", "1--2", "5/", "L", "\u0663")),
        *((f"0 4 {day} * ? *", "day") for day in ("0", "32W", "W", "1#2", "6L", "MON")),
        ("0 4 1 MON ? *", "month"),
        ("0 4 1 1 ? 26", "year"),
    ],
)
def test_a_field_that_it_would_refuse_is_named(fields, field):
    with pytest.raises(ValueError, match=f"the {field} in .* can't be"):
        as_schedule(f"cron({fields})")
