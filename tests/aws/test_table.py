from unittest.mock import Mock

import pytest
from botocore.exceptions import ClientError

from phasegate.aws import table


def cancelled(*codes):
    reply = {"Error": {"Code": "TransactionCanceledException"}, "CancellationReasons": [{"Code": c} for c in codes]}
    return ClientError(reply, "TransactWriteItems")


def transact(monkeypatch, *answers):
    dynamodb = Mock(**{"transact_write_items.side_effect": answers})
    monkeypatch.setattr(table, "client", lambda *_, **__: dynamodb)
    table.Table("table").transact([table.Put({"pk": "a", "sk": "a"}), table.Delete("b", "b")])
    return dynamodb.transact_write_items.call_count


def test_a_transaction_that_meets_another_is_tried_again(monkeypatch):
    assert transact(monkeypatch, cancelled("None", "TransactionConflict"), {}) == 2


def test_one_whose_condition_fails_is_not(monkeypatch):
    with pytest.raises(table.Conflict):
        transact(monkeypatch, cancelled("ConditionalCheckFailed", "TransactionConflict"), {})
