"""Drives `decide`: loads the record, answers its questions, stores its decision, and then carries out the effects."""

import logging
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar, assert_never

from phasegate import protocol
from phasegate.aws.clients import AWS_ERRORS
from phasegate.aws.table import Conflict
from phasegate.controller import answers, bells, events, journal, scaling, store
from phasegate.controller.decide import Context, Decision, Dismissal, decide
from phasegate.controller.effects import (
    Advance,
    Count,
    Dislodge,
    Effect,
    Halt,
    Notify,
    Offer,
    Protect,
    Publish,
    Reap,
    Ring,
    Scale,
    Supersede,
    Unlock,
)
from phasegate.controller.events import Event, Start, StateEnded, Swept, Throttled, Unprotected
from phasegate.controller.record import MAIN, RUNNING, Attempt, Run
from phasegate.controller.replies import Reply, last_reply, reply_for
from phasegate.controller.store import Owed
from phasegate.controller.summary import refusal
from phasegate.controller.trust import read_throttle
from phasegate.controller.world import World
from phasegate.fleet import locks, queues, seats
from phasegate.fleet.builders import read_builder
from phasegate.fleet.model import DRAINED, BuilderRef
from phasegate.pipeline.plan import digest
from phasegate.pipeline.request import RUN_ID_PATTERN, read_request

CONFLICTS = 12
EFFECTS_SECONDS = 20
"""After this a step leaves its other effects to the sweep."""
GIVE_UP_SECONDS = 86400
SUPERSEDED = "a redriven or superseded execution runs nothing. Start a new one with the same runId to resume."
T = TypeVar("T")
log = logging.getLogger("phasegate")


class Runner:
    def __init__(self, world: World) -> None:
        self.world, self.table = world, world.table

    def start(self, plan: str, execution: str, name: str, given: object, *, redriven: bool = False) -> Reply:
        """An execution's first call."""
        request = read_request(given, self.world.plan(plan))
        event = Start(execution, request.given.get("runId") or default_run_id(name), plan, request, redriven)
        self.world.keep_plan(plan)

        def attempt() -> Reply:
            run = None if request.faulty("runId", "input") else store.load_run(self.table, event.run_id)
            if run and run.execution.arn == execution and not redriven:
                return self._repeat(run, MAIN)
            outcome = self._decide(run and self._close_if_abandoned(run), event, plan)
            if isinstance(outcome, Decision):
                return self._reply(self._commit(outcome), MAIN)
            self._carry_out(event.run_id, outcome.effects)  # there is no record to keep them with
            return last_reply(outcome.summary)

        return self._until_stored(attempt)

    def proceed(self, run_id: str, execution: str, step: int, event: StateEnded, *, redriven: bool = False) -> Reply:
        """Every later call. `step` is that of the reply which led to the state that has ended."""

        def attempt() -> Reply:
            run = store.load_run(self.table, run_id)
            line = run.execution.lines.get(event.line) if run and run.execution.arn == execution else None
            if run and line and not redriven and line.step == step + 1:
                return self._repeat(run, event.line)
            if run and line and not redriven and line.step == step and run.status == RUNNING:
                return self._reply(self._apply(run, event), event.line)
            return last_reply(refusal(run_id, None, [("execution", SUPERSEDED)]))

        return self._until_stored(attempt)

    def tidy(self, run_id: str) -> Run | None:
        """Closes the run if its execution has ended with no last step, and takes in results that came after its end."""

        def attempt() -> Run | None:
            run = store.load_run(self.table, run_id)
            if run is None or run.status == RUNNING:
                return run and self._close_if_abandoned(run)
            return self._apply(run, Swept()) if run.unreported or run.lock else run

        return self._until_stored(attempt)

    def answer_doorbell(self, key: str, throttle: object) -> None:
        """Both are a builder's word. The key only says where to look, and only that builder knows its task's id."""
        if report := read_throttle(throttle):
            self._tell(report["runId"], Throttled(key, report))
        else:
            self.offer(key)

    def finish(self, owed: Owed) -> None:
        left = self._carry_out(owed.run_id, owed.effects, first_try=self.world.now() - owed.at < EFFECTS_SECONDS)
        if left and self.world.now() - owed.at > GIVE_UP_SECONDS:
            log.error("giving up after a day on %s", left)
            left = []
        store.settle(self.table, owed, left, self.world.now())

    def offer(self, key: str) -> None:
        seat, now = seats.inspect(self.table, key), self.world.now()
        builder = seat.builder if seat.builder and seat.builder.is_ready(now) else None
        if not seat.lease and seat.listed_in != (builder and builder.pool):
            seats.relist(self.table, key, builder.pool if builder else None, now)
        if builder and not seat.lease and not seat.working and (ticket := queues.next_for(self.table, builder)):
            bells.ring(self.world, ticket.run_id, ticket.line, key)
        if builder and not seat.listed_in and builder.pool in self.world.groups:  # to time its start-up
            scaling.resize(self.world, builder.pool)
        if seat.builder and seat.builder.drain_reason == DRAINED and seat.builder.is_live(now):
            seats.keep_drained(self.table, key, now)

    def _until_stored(self, attempt: Callable[[], T]) -> T:
        """A decision whose record or builder another step took first is made anew."""
        for tries in range(CONFLICTS):
            try:
                return attempt()
            except Conflict:
                self.world.sleep(self.world.rng.uniform(0, min(1, 0.02 * 2**tries)))
        return attempt()

    def _repeat(self, run: Run, line: str) -> Reply:
        """A step whose answer was lost. Its Lambda may have died before the effects."""
        for owed in store.owed_by(self.table, run.id):
            self.finish(owed)
        return self._reply(run, line)

    def _reply(self, run: Run, line: str) -> Reply:
        return reply_for(run, line, self.world.plan(run.plan))

    def _close_if_abandoned(self, run: Run) -> Run:
        event = (
            self.world.ending_of(run.execution.arn, self.world.now() - run.updated_at)
            if run.status == RUNNING
            else None
        )
        while event and run.status == RUNNING:
            run = self._apply(run, event)
        return run

    def _apply(self, run: Run, event: Event) -> Run:
        decision = self._decide(run, event, run.plan)
        assert isinstance(decision, Decision)
        overdue = run.status != RUNNING and all(a.is_overdue(self.world.now()) for a in run.unreported.values())
        return self._commit(decision) if decision != Decision(run) or overdue else run

    def _decide(self, run: Run | None, event: Event, plan: str) -> Decision | Dismissal:
        world = self.world
        seed = f"{world.rng.getrandbits(128):x}"
        deciding = decide(
            run, event, Context(world.plan(plan), world.now(), seed, world.stack, world.bucket, world.log_group)
        )
        try:
            question = deciding.send(None)
            while True:
                question = deciding.send(answers.answer(world, question))
        except StopIteration as decided:
            outcome: Decision | Dismissal = decided.value
            return outcome

    def _commit(self, decision: Decision) -> Run:
        run, owed = store.save(self.table, decision, self.world.now())
        for entry in decision.entries:
            if isinstance(entry, journal.Warned):
                log.warning(entry.text)
        if owed.effects:
            self.finish(owed)
        return run

    def _carry_out(self, run_id: str, effects: Iterable[Effect], *, first_try: bool = True) -> list[Effect]:
        """Returns those that are left for later."""
        left, deadline = [], self.world.now() + EFFECTS_SECONDS
        for effect in effects:
            try:
                done = self.world.now() < deadline and self._do(run_id, effect)
            except (*AWS_ERRORS, Conflict) as error:
                log.warning("%s failed, and is tried again later: %s", type(effect).__name__, error)
                if isinstance(effect, Protect) and first_try:
                    self._tell(run_id, Unprotected(effect.builder, str(error)))
                done = False
            left += [] if done else [effect]
        return left

    def _do(self, run_id: str, effect: Effect) -> bool:
        match effect:
            case Publish():
                self.world.publish(effect)
            case Notify():
                self.world.notify(effect)
            case Count():
                self.world.count(effect.metric, effect.value, {"Pipeline": effect.pipeline})
            case Protect():
                return self._protect(effect.builder)
            case Offer():
                self.offer(effect.key)
            case Advance():
                for ticket in queues.front(self.table, effect.queue)[:1]:
                    bells.ring(self.world, ticket.run_id, ticket.line)
            case Reap():
                self.tidy(effect.run_id)
                seats.drop_first_format_lease(self.table, effect.key)
            case Ring():
                bells.ring(self.world, run_id, effect.line)
            case Halt():
                self._halt(run_id, effect.attempt)
            case Unlock():
                for member in locks.front(self.table, effect.group)[:1]:
                    bells.ring(self.world, member.run_id, MAIN)
            case Dislodge():
                if self.tidy(effect.member.run_id) is None:
                    with suppress(Conflict):
                        locks.evict(self.table, effect.member)
            case Supersede():
                self.world.stop(effect.member.execution, events.SUPERSEDED, effect.by)
                self.tidy(effect.member.run_id)
            case Scale():
                if effect.pool in self.world.groups:
                    scaling.resize(self.world, effect.pool)
            case _:
                assert_never(effect)
        return True

    def _protect(self, builder: BuilderRef) -> bool:
        """Follows the table, and looks again afterwards: the next run may have taken the builder meanwhile."""
        leased = seats.lease_of(self.table, builder.key) is not None
        notices = () if leased else self.table.query(builder.key, protocol.TASK)
        owes_finally = any(notice.get("quick") == 0 for notice in notices)
        if owes_finally and (found := read_builder(self.table, builder.key)) and found.is_live(self.world.now()):
            return False
        self.world.set_protection(builder, leased)
        return leased == (seats.lease_of(self.table, builder.key) is not None) or self._protect(builder)

    def _halt(self, run_id: str, attempt: Attempt) -> None:
        """A task that no agent has claimed is revoked. One that is claimed has a notice, with its state's token."""
        if not answers.result_of(self.table, run_id, attempt, revoke=True):
            notice = self.table.get(attempt.builder.key, protocol.TASK + attempt.task) or {}
            if token := notice.get("token"):
                self.world.call_back(token, protocol.HALTED)

    def _tell(self, run_id: str, event: Throttled | Unprotected) -> None:
        def attempt() -> None:
            if (run := store.load_run(self.table, run_id)) and run.status == RUNNING:
                self._apply(run, event)

        self._until_stored(attempt)


def default_run_id(execution_name: str) -> str:
    """An execution's name may have characters that a run's id may not."""
    if re.fullmatch(RUN_ID_PATTERN, execution_name):
        return execution_name
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", execution_name).strip("-_")[:60]
    return f"{plain or 'run'}-{digest(execution_name)[:8]}"
