"""A group that the controller sizes."""

from phasegate.fleet import sizing
from phasegate.fleet.sizing import Memory, Pool, Removable, Size
from phasegate.local.simulator.work import Work
from tests.controller.modelled import SMALL, Model, plan_of

PLAN = plan_of(["a"], checkpoint="none")


def scaled(least=0, most=4, **work):
    model = Model(0, **work)
    return model, model.add_group(SMALL, "default", least, most, start_seconds=60)


def test_it_launches_one_for_each_waiting_run_within_its_limits_and_goes_back():
    for count, launched in ((2, 2), (9, 4)):
        model, group = scaled(least=1, a=Work(100))
        model.finish(*(runs := [model.start(PLAN, f"r{number}") for number in range(count)]))
        assert all(run.summary["success"] for run in runs) and len(group.instances) == launched
        model.wait(300)
        assert len(group.size().instances) == 1


def test_it_grows_for_branches():
    model, group = scaled()
    model.workload = lambda _: Work(600)
    execution = model.run(plan_of([{"name": "t", "matrix": {"N": [1, 2, 3]}}], checkpoint="none"))
    assert execution.seconds < 750 and len(group.instances) == 3


def test_the_emptiest_bucket_goes_first():
    idle = [Removable(name, 0, True, credit) for name, credit in (("full", 300), ("empty", 2), ("half", 150))]
    names = tuple(builder.id for builder in idle)
    assert sizing.decide(Pool(Size(1, 5, 3, names), names, 3, 0, 0, idle), Memory(), 1000).remove == ("empty", "half")


def test_the_only_copy_of_a_workspace_is_kept_until_its_run_is_done():
    (model, group), plan = scaled(b=Work(fails=True)), plan_of(["a", "b"])
    model.run(plan)
    model.wait(3600)
    assert len(group.size().instances) == 1
    model.work.clear()
    assert model.run(plan).summary["success"]
    model.wait(300)
    assert group.size().instances == ()


def test_a_builder_that_owes_a_finally_stays():
    model, group = scaled(**{"a": Work(100), "finally": Work(280)})
    execution = model.start(plan_of(["a"], **{"finally": "true"}))
    model.wait(100)
    execution.stop()
    model.until(lambda: not group.desired)
    assert [command.status for command in model.commands] == ["aborted", "succeeded"]


def test_instances_that_never_register_are_reported_and_do_not_loop():
    model, group = scaled()
    group.boot = lambda _: None
    assert model.run(plan_of(["a"], queueSeconds=6 * 3600)).summary["stoppedReason"] == "queue_timeout"
    assert len(group.instances) <= 5 and "No agent registered within 15 min" in model.notified[0].text
    model.wait(1800)
    assert group.desired == 0


def test_a_launch_with_no_capacity_is_reported_and_tried_again():
    model, group = scaled()
    group.has_capacity = False
    execution = model.start(plan_of(["a"], queueSeconds=3600))
    model.until(lambda: model.notified)
    assert "1 did not launch" in model.notified[0].text and group.desired == 0
    assert model.counted["LaunchesFailed"] == 1
    group.has_capacity = True
    model.finish(execution)
    assert execution.summary["success"]
