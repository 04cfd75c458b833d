"""Every minute: closes the runs of dead executions, finishes the effects that are owed, and checks the lists."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

from phasegate.aws.table import Table
from phasegate.controller import metrics, scaling, store
from phasegate.controller.record import RUNNING, Run
from phasegate.controller.runner import Runner
from phasegate.controller.states import ticket_of
from phasegate.fleet import builders, queues, seats
from phasegate.fleet.model import Wish

SEATS_A_SWEEP = 200
RUNS_A_SWEEP = 300
"""Each costs a DescribeExecution, whose quota is low. A dead run that is in another's way is closed by that one."""
log = logging.getLogger("phasegate")


def sweep(runner: Runner, declared_pools: Sequence[str] = ()) -> None:
    world, table = runner.world, runner.table
    for owed in store.overdue(table, world.now()):
        runner.finish(owed)
    runs, failed = [], []
    open_runs = list(store.listed_runs(table, store.OPEN_LIST))
    for run_id in world.rng.sample(open_runs, min(len(open_runs), RUNS_A_SWEEP)):
        try:
            runs.append(runner.tidy(run_id))
        except Exception:
            log.exception("run %s could not be tidied", run_id)
            failed.append(run_id)

    registered = builders.registered(table)
    waiting = _waiting_by_pool(table, filter(None, runs), {*declared_pools, *registered.values()})
    for pool, count in sorted(waiting.items()):
        world.count(metrics.QUEUED_RUNS, count, {"Pool": pool})  # zero too, so that a group can scale in
    for key, lease in seats.first_format_leases(table).items():
        if lease.run_id not in failed and world.ending_of(lease.execution, world.now() - lease.since):
            seats.drop_first_format_lease(table, key)
    _check_lists(runner, registered)
    for pool in world.groups:
        scaling.resize(world, pool, thorough=True)
    if failed:
        raise RuntimeError(f"these runs could not be tidied: {', '.join(failed)}")


def _waiting_by_pool(table: Table, runs: Iterable[Run], pools: Iterable[str]) -> Counter[str]:
    """Only what a new builder would help: not a run that needs one builder in particular. `runs` name more queues."""
    tickets = (ticket_of(run.state) for run in runs if run.status == RUNNING)
    wishes = [*(ticket.wish for ticket in tickets if ticket), *(Wish(pool, None) for pool in pools)]
    waiting: Counter[str] = Counter()
    for queue, pool in {wish.queue: wish.pool for wish in wishes if wish.pool}.items():
        waiting[pool] += queues.length(table, queue)
    return waiting


def _check_lists(runner: Runner, registered: dict[str, str]) -> None:
    """For a builder that died while it was free, and one whose agent rings no doorbell."""
    held = {key for pool in set(registered.values()) for key in seats.listed_keys(runner.table, pool, seats.HELD)}
    keys = [key for key in registered if key not in held]
    for key in runner.world.rng.sample(keys, min(len(keys), SEATS_A_SWEEP)):
        runner.offer(key)
