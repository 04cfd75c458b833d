"""Tidies up after executions that ended with no last step. It runs on a status event, and every minute."""

import logging

from phasegate.aws.table import Conflict
from phasegate.controller import closing, endings, metrics, progress, queue
from phasegate.controller.record import OPEN_LIST, RUNNING, is_overdue, listed_runs, load_run
from phasegate.controller.services import Services
from phasegate.controller.step import Step
from phasegate.fleet import leases
from phasegate.fleet.builders import pool_names

log = logging.getLogger("phasegate")


def sweep(services: Services, execution: str | None = None) -> None:
    """With `execution`, looks first at the run whose builder it held, which the index may not show yet."""
    held = list(leases.all_leases(services.table))
    first = [lease.run_id for lease in held if lease.execution == execution]
    failed = []
    for run_id in dict.fromkeys([*first, *listed_runs(services.table, OPEN_LIST)]):
        try:
            _tidy(services, run_id, execution)
        except Conflict:
            log.info("run %s changed during the sweep", run_id)
        except Exception:
            log.exception("run %s could not be tidied", run_id)
            failed.append(run_id)
    for lease in held:
        if execution in (None, lease.execution) and lease.run_id not in failed and _is_dead(services, lease):
            leases.release(services.table, lease.builder, lease.execution)
    if failed:
        raise RuntimeError(f"these runs could not be tidied: {', '.join(failed)}")


def report_queues(services: Services, declared_pools: list[str]) -> None:
    """Zero is reported too, so that a group can scale in."""
    waiting = queue.waiting_by_pool(services.table, services.clock())
    for pool in sorted({*declared_pools, *waiting, *pool_names(services.table)}):
        services.metric(metrics.QUEUED_RUNS, waiting[pool], {"Pool": pool})


def _is_dead(services: Services, lease: leases.Lease) -> bool:
    """A lease is freed only after its run's record is closed, so that `finally` is queued before the next run."""
    run = load_run(services.table, lease.run_id)
    if run and run.status == RUNNING and run.activity.execution == lease.execution:
        return False
    return leases.execution_status(lease.execution, services.clock() - lease.since) != "RUNNING"


def _tidy(services: Services, run_id: str, execution: str | None) -> None:
    run = load_run(services.table, run_id)
    if run is None or execution not in (None, run.activity.execution):
        return
    if run.status == RUNNING:
        closing.close_if_abandoned(services, run)
        return
    step = Step(services, run)
    if progress.collect(step, run.unreported()) or all(is_overdue(flight, step.now) for flight in run.unreported()):
        assert run.activity.ending
        run.summary = endings.summarise(run, run.activity.ending)
        step.commit()
