"""Finds a line a builder that is live, free and able to carry on its work, or a place in the queue for one."""

from dataclasses import replace

from phasegate.controller import metrics, words
from phasegate.controller.decide import fence, leaving, proceeding, tasks, workspace
from phasegate.controller.decide.draft import Draft, Leave, Next
from phasegate.controller.decide.survey import Survey, survey
from phasegate.controller.effects import Advance, Join, Offer, Quit, Reap
from phasegate.controller.endings import Ending
from phasegate.controller.questions import IsRunning
from phasegate.controller.states import Finding, Pause, Search, Stay
from phasegate.fleet.model import Ticket, Wish

MAX_LOOKS = 200
"""However long the limit, a wait takes about this many looks, which keeps the execution's history short."""


async def look(draft: Draft, search: Search, hint: str | None) -> Next:
    following = await _look(draft, search, hint)
    if search.ticket and not (isinstance(following, Finding) and following.search.ticket == search.ticket):
        quit_queue(draft, search.ticket)
        draft.effects += [Offer(hint)] if hint else []  # if it is still free, it is the next run's
    return following


def quit_queue(draft: Draft, ticket: Ticket) -> None:
    draft.writes.append(Quit(ticket))
    draft.effects.append(Advance(ticket.wish.queue))


async def _look(draft: Draft, search: Search, hint: str | None) -> Next:
    if ending := proceeding.out_of_room(draft) or await fence.take_late_results(draft):
        return Leave(None, ending)
    if draft.next_phase() is None:
        return Leave(None, Ending("succeeded"))
    wish, left = _wish(draft, search), search.displacement
    ticket = search.ticket if search.ticket and search.ticket.wish == wish else None
    shunned = {left.builder.key: left.at + 2} if left else None
    found = await survey(draft, wish, 1, ticket, (draft.run.worked_on, hint), shunned)
    if found.free:
        builder = found.free[0].ref()
        leaving.take(draft, builder)
        return leaving.arrive(draft, Stay(builder), (left and left.ending.reason) or "resumed_elsewhere")
    if found.draining and not wish.pool:
        return Leave(
            None, leaving.drained(draft, found.draining.ref(), found.draining.drain_reason or "builder_draining")
        )
    if found.unable and found.whole and not found.anyone and not left:
        return Leave(None, draft.ending("refused", words.unable(found.unable, wish.lacking(found.unable))))
    for key, lease in found.holders.items() if found.first_in_line else ():  # DescribeExecution has a low quota
        if not await IsRunning(lease.execution, lease.since):
            draft.effects.append(Reap(lease.run_id, key))
    return _wait(draft, replace(search, ticket=ticket), wish, found)


def _wish(draft: Draft, search: Search) -> Wish:
    run, features = draft.run, tasks.features(draft.plan)
    if run.workspace_on and workspace.why_tied(draft):
        return Wish(None, run.workspace_on.id, run.target.region, features)
    if search.displacement:
        return Wish(search.displacement.builder.pool, None, run.target.region, features)
    return Wish(run.target.pool, run.target.instance_id, run.target.region, features)


def _wait(draft: Draft, search: Search, wish: Wish, found: Survey) -> Next:
    plan, now = draft.plan, draft.now
    if found.anyone:
        search = replace(search, absent_since=None, busy_since=search.busy_since or now)
        since, limit = search.busy_since or now, plan["queueSeconds"]
    else:
        search = replace(search, absent_since=search.absent_since or now)
        since, limit = search.absent_since or now, plan["pickupSeconds"]
    if search.displacement:
        since, limit = search.since, plan["waitSeconds"]
    waited = now - since
    if waited >= limit:
        return Leave(None, _give_up(draft, search, wish, found, limit))
    if search.ticket is None:
        ticket = Ticket(draft.new_id(search.since), wish, draft.run.id, draft.line)
        draft.writes.append(Join(ticket))
        search = replace(search, ticket=ticket)
    # A builder that comes free rings the line's bell. These looks are for what rings none, such as a late result.
    seconds = max(1, round(min(limit - waited, waited / 8, max(15, limit / MAX_LOOKS))))
    return Finding(search, Pause("builder_busy" if found.anyone else "builder_absent", words.wished(wish), "", seconds))


def _give_up(draft: Draft, search: Search, wish: Wish, found: Survey, limit: int) -> Ending:
    if search.displacement:
        cause = search.displacement.ending
        return draft.ending(
            cause.status, f"{cause.error} No other builder took the run within {limit} s.", cause.reason
        )
    if found.anyone:
        return draft.ending(
            "stopped", f"The run waited {limit} s for {words.wished(wish)} to be free.", "queue_timeout"
        )
    if found.unable:
        return draft.ending("refused", words.unable(found.unable, wish.lacking(found.unable)))
    draft.count(metrics.BUILDERS_LOST)
    error = f"No agent answered for {words.wished(wish)} within {limit} s. `phasegate builders` lists those that did."
    return draft.ending("lost", error, "builder_lost")
