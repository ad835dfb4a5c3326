"""Queries a gateway with Trino's Python client. Arguments: the port, and the file of its certificate."""

import sys
from decimal import Decimal

import trino
from trino.transaction import IsolationLevel


def connect(**options: object) -> trino.dbapi.Connection:
    return trino.dbapi.connect(host="127.0.0.1", port=int(sys.argv[1]), http_scheme="https", verify=sys.argv[2], user="python", **options)


def rows(connection: trino.dbapi.Connection, sql: str, *parameters: object) -> list[list[object]]:
    return connection.cursor().execute(sql, parameters or None).fetchall()


connection = connect()
rows(connection, "USE tpch.tiny")
rows(connection, "SET SESSION query_max_run_time = '7h'")
assert rows(connection, "SHOW SESSION LIKE 'query_max_run_time'")[0][1] == "7h"
assert len(rows(connection, "SELECT * FROM orders")) == 15000
for legacy in (False, True):
    prepared = connect(legacy_prepared_statements=legacy)
    assert rows(prepared, "SELECT ?, ?, ?", 2**53 + 1, "it's \u00e9", Decimal("1.10")) == [[2**53 + 1, "it's \u00e9", Decimal("1.10")]]

with connect(isolation_level=IsolationLevel.READ_UNCOMMITTED) as transaction:
    for _ in range(2):
        assert rows(transaction, "SELECT count(*) FROM tpch.tiny.region") == [[5]]

cursor = connection.cursor().execute("SELECT orderkey FROM tpch.sf100.lineitem")
cursor.fetchone()
cursor.cancel()
print("cancelled", cursor.query_id)

try:
    rows(connect(source="turned-away"), "SELECT 2")
except trino.exceptions.TrinoQueryError as error:
    print("refused", error.error_name, error.message)
