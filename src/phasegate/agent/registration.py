"""Keeps the builder's row fresh, and watches IMDS for notices, from threads that a phase never holds up."""

import logging
import threading
import time
from typing import Literal

from phasegate import __version__, protocol
from phasegate.agent.attempt import Machine
from phasegate.agent.machine.imds import Identity, Imds, ImdsError
from phasegate.agent.machine.sampler import Sampler
from phasegate.aws.clients import AWS_ERRORS
from phasegate.aws.table import Table

NOTICE_SECONDS = 2
ROW_DAYS = 3
log = logging.getLogger("phasegate")


class Registration:
    def __init__(
        self, table: Table, key: str, pool: str, machine: Machine, imds: Imds, identity: Identity | None
    ) -> None:
        self._table, self._key, self._pool, self._machine = table, key, pool, machine
        self._imds, self._identity = imds, identity
        self._sampler = Sampler(machine.workdir, machine.clock.now)
        self._lock = threading.Lock()
        self._auto_scaling = self._stopped = self._imds_failing = False
        self._written: tuple[float, protocol.Registration] | None = None

    def start(self) -> None:
        """The first write is made here, so that a missing permission ends the agent with its cause."""
        if self._identity:
            self._watch_imds()
            threading.Thread(target=self._keep_watching, daemon=True, name="imds").start()
        self._write()
        threading.Thread(target=self._keep_writing, daemon=True, name="registration").start()

    def refresh(self) -> bool:
        """Writes if it is time to, or if there is news. Returns False if a write failed."""
        assert self._written
        at, body = self._written
        news = (body["state"], body["drainReason"], body["autoScaling"]) != (*self._state(), self._auto_scaling)
        if news or time.monotonic() - at >= protocol.REGISTER_SECONDS:
            try:
                self._write()
            except AWS_ERRORS as error:
                log.warning("the registration could not be refreshed: %s", error)
                return False
        return True

    def stop(self) -> None:
        self._stopped = True
        self.refresh()

    def _state(self) -> tuple[Literal["ready", "draining", "stopped"], str | None]:
        notice = self._machine.drain.notice
        return "stopped" if self._stopped else "draining" if notice else "ready", notice.reason if notice else None

    def _write(self) -> None:
        with self._lock:
            now, identity, (state, reason) = self._machine.clock.now(), self._identity, self._state()
            began = time.monotonic()
            body: protocol.Registration = {
                "version": __version__,
                "pool": self._pool,
                "instanceType": identity.instance_type if identity else None,
                "zone": identity.zone if identity else None,
                "autoScaling": self._auto_scaling,
                "state": state,
                "drainReason": reason,
                "seenAt": now,
                "telemetry": self._sampler.sample(),
            }
            listing = {"list": protocol.BUILDER_LIST, "order": f"{self._machine.builder}#{self._pool}"}
            expires = int(now) + ROW_DAYS * 86400
            self._table.put({"pk": self._key, "sk": protocol.AGENT, **listing, "expiresAt": expires, "body": body})
            self._written = (began, body)

    def _keep_writing(self) -> None:
        while not self._stopped:
            time.sleep(0.5 if self.refresh() else 3)

    def _keep_watching(self) -> None:
        while not self._stopped:
            time.sleep(NOTICE_SECONDS)
            self._watch_imds()

    def _watch_imds(self) -> None:
        drain = self._machine.drain
        try:
            drain.poll(self._imds, self._machine.clock.now)
        except ImdsError as error:
            if not self._imds_failing:
                log.warning("interruption notices can't be read for now: %s", error)
            self._imds_failing = True
        else:
            self._auto_scaling, self._imds_failing = drain.in_group, False
