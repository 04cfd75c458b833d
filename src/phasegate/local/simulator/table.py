"""The table, in memory. It counts what DynamoDB would charge for."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from phasegate.aws.table import SCHEMA_VERSION, Conflict, Delete, Put, Row, Table

TRANSACTION_LIMIT = 100


@dataclass
class Rows:
    partitions: defaultdict[str, dict[str, Row]] = field(default_factory=lambda: defaultdict(dict))
    lists: defaultdict[str, list[tuple[str, str, str]]] = field(default_factory=lambda: defaultdict(list))
    watchers: dict[str, Callable[[], None]] = field(default_factory=dict)
    """Told of each write to their partition."""
    live: dict[tuple[str, str], Callable[[], Any]] = field(default_factory=dict)
    """Bodies that are made when they are read, in place of being written every few seconds."""


class MemoryTable(Table):
    """One caller's view of the rows. `meanwhile` is called before and after each write, and may raise."""

    def __init__(self, rows: Rows, meanwhile: Callable[[], object] = bool) -> None:
        self.name, self.rows, self._meanwhile = "table", rows, meanwhile
        self.counts: Counter[str] = Counter()
        self.written: Counter[str] = Counter()
        """By partition key, of the table and of its index."""

    def get(self, pk: str, sk: str) -> Row | None:
        self.counts["reads"] += 1
        row = self.rows.partitions[pk].get(sk)
        make = row and self.rows.live.get((pk, sk))
        return {**row, "body": make()} if row and make else row

    def query(self, pk: str, prefix: str, limit: int | None = None) -> list[Row]:
        return self.between(pk, prefix, prefix + "\uffff", limit)

    def between(self, pk: str, first: str, last: str, limit: int | None = None) -> list[Row]:
        rows = self.rows.partitions[pk]
        found = [rows[sk] for sk in sorted(sk for sk in rows if first <= sk <= last)[:limit]]
        self.counts["reads"] += 1
        self.counts["rows"] += len(found)
        return found

    def listed(
        self, name: str, first: str = " ", last: str = "~", *, descending: bool = False, limit: int | None = None
    ) -> Iterator[Row]:
        entries = self.rows.lists[name]
        places = range(bisect.bisect_left(entries, (first,)), bisect.bisect_right(entries, (last, "\uffff")))
        found = [entries[place] for place in (places[::-1] if descending else places)[:limit]]
        self.counts["reads"] += 1
        self.counts["rows"] += len(found)
        return iter([{"pk": pk, "sk": sk, "list": name, "order": order} for order, pk, sk in found])

    def put(self, row: Row, where: Mapping[str, Any] | None = None) -> None:
        self.transact([Put(row, where)])

    def delete(self, pk: str, sk: str, where: Mapping[str, Any] | None = None) -> None:
        self.transact([Delete(pk, sk, where)])

    def update(self, pk: str, sk: str, values: Mapping[str, Any], where: Mapping[str, Any] | None) -> None:
        self._meanwhile()
        self._apply([Put({**self.rows.partitions[pk].get(sk, {"pk": pk, "sk": sk}), **values}, where)])
        self._meanwhile()

    def transact(self, changes: Sequence[Put | Delete]) -> None:
        self._meanwhile()
        self._apply(changes)
        self._meanwhile()

    def _apply(self, changes: Sequence[Put | Delete]) -> None:
        keys = [(c.row["pk"], c.row["sk"]) if isinstance(c, Put) else (c.pk, c.sk) for c in changes]
        if len(keys) > min(TRANSACTION_LIMIT, len(set(keys))):
            raise ValueError(f"DynamoDB would refuse this transaction of {len(keys)} changes")
        self.counts["writes"] += len(changes)
        for (pk, sk), change in zip(keys, changes, strict=True):
            if change.where:
                old = self.rows.partitions[pk].get(sk, {})
                if any(old.get(name) != value for name, value in change.where.items()):
                    raise Conflict
        for (pk, sk), change in zip(keys, changes, strict=True):
            self._store(pk, sk, change.row if isinstance(change, Put) else None)

    def _store(self, pk: str, sk: str, row: Row | None) -> None:
        old = self.rows.partitions[pk].pop(sk, None)
        if old and "list" in old:
            entries = self.rows.lists[old["list"]]
            del entries[bisect.bisect_left(entries, (old["order"], pk, sk))]
        self.written[pk] += 1
        if row:
            self.rows.partitions[pk][sk] = {"schemaVersion": SCHEMA_VERSION, **row}
            if "list" in row:
                bisect.insort(self.rows.lists[row["list"]], (row["order"], pk, sk))
                self.written[f"index {row['list']}"] += 1
        if watcher := self.rows.watchers.get(pk):
            watcher()
