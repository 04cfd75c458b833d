"""A `concurrency` group: a partition with its `holder`, the runs that wait, and the rank of the `newest`."""

from phasegate import codec
from phasegate.aws.table import Delete, Put, Table
from phasegate.fleet.model import Lock, Member

PARTITION, HOLDER, NEWEST, WAITING = "lock#", "holder", "newest", "waiting#"
FRONT = 16
NEWEST_DAYS = 2
"""EventBridge gives up on an event after one day."""


def read(table: Table, group: str) -> Lock:
    """The holder is read last, so a run that goes from waiting to holding meanwhile is not missed."""
    newest, waiting = table.get(PARTITION + group, NEWEST), front(table, group)
    holder = table.get(PARTITION + group, HOLDER)
    return Lock(codec.load(Member, holder["body"]) if holder else None, waiting, newest["rank"] if newest else None)


def front(table: Table, group: str) -> tuple[Member, ...]:
    return tuple(codec.load(Member, row["body"]) for row in table.query(PARTITION + group, WAITING, FRONT))


def entering(member: Member, was: Member | None) -> Put:
    """As the holder, if there is none but the run itself, or as one that waits."""
    row = {"pk": PARTITION + member.group, "sk": _sort_key(member), "rank": member.rank, "body": codec.dump(member)}
    return Put(row, {"rank": was.rank if was and was.holds else None} if member.holds else None)


def exiting(member: Member) -> Delete:
    return Delete(PARTITION + member.group, _sort_key(member))


def outranking(member: Member, newest: str | None) -> Put:
    row = {"pk": PARTITION + member.group, "sk": NEWEST, "rank": member.rank}
    return Put(row | {"expiresAt": int(member.since) + NEWEST_DAYS * 86400}, {"rank": newest})


def evict(table: Table, member: Member) -> None:
    """For a run whose record is gone."""
    table.delete(PARTITION + member.group, _sort_key(member), {"rank": member.rank})


def _sort_key(member: Member) -> str:
    return HOLDER if member.holds else WAITING + member.rank
