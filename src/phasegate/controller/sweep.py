"""Every minute: closes the runs of dead executions, finishes the effects that are owed, and checks the lists."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

from phasegate.controller import metrics, scaling, store
from phasegate.controller.record import RUNNING, Run
from phasegate.controller.runner import Runner
from phasegate.controller.states import ticket_of
from phasegate.fleet import builders, seats

SEATS_A_SWEEP = 200
log = logging.getLogger("phasegate")


def sweep(runner: Runner, declared_pools: Sequence[str] = ()) -> None:
    world, table = runner.world, runner.table
    for owed in store.overdue(table, world.now()):
        runner.finish(owed)
    runs, failed = [], []
    open_runs = list(store.listed_runs(table, store.OPEN_LIST))
    for run_id in world.rng.sample(open_runs, len(open_runs)):  # if time runs out, other runs are first next time
        try:
            runs.append(runner.tidy(run_id))
        except Exception:
            log.exception("run %s could not be tidied", run_id)
            failed.append(run_id)

    registered = builders.registered(table)
    waiting = waiting_by_pool(filter(None, runs))
    for pool in sorted({*declared_pools, *waiting, *registered.values()}):
        world.count(metrics.QUEUED_RUNS, waiting[pool], {"Pool": pool})  # zero too, so that a group can scale in
    for key, lease in seats.first_format_leases(table).items():
        if lease.run_id not in failed and world.ending_of(lease.execution, world.now() - lease.since):
            seats.drop_first_format_lease(table, key)
    _check_lists(runner, registered)
    for pool in world.groups:
        scaling.resize(world, pool, thorough=True)
    if failed:
        raise RuntimeError(f"these runs could not be tidied: {', '.join(failed)}")


def waiting_by_pool(runs: Iterable[Run]) -> Counter[str]:
    """Only what a new builder would help: not a run that needs one builder in particular."""
    states = (line.state for run in runs if run.status == RUNNING for line in run.execution.lines.values())
    return Counter(ticket.wish.pool for ticket in map(ticket_of, states) if ticket and ticket.wish.pool)


def _check_lists(runner: Runner, registered: dict[str, str]) -> None:
    """For a builder that died while it was free, and one whose agent rings no doorbell."""
    held = {key for pool in set(registered.values()) for key in seats.listed_keys(runner.table, pool, seats.HELD)}
    keys = [key for key in registered if key not in held]
    for key in runner.world.rng.sample(keys, min(len(keys), SEATS_A_SWEEP)):
        runner.offer(key)
