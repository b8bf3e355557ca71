"""Puts a rule's instances into the temporary table `instances`: to judge them, or to show where they are."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import pyarrow as pa

from traceq.analysis.findings.rules import Rule
from traceq.db.database import Database
from traceq.runtime.engine import literal

RAISED = pa.schema({"trace_id": "string", "id": "string", "time_ns": "int64", "saving_ns": "int64", "share": "double"})
_OPTIONAL_COLUMNS = """
    SELECT NULL::VARCHAR AS name, NULL::VARCHAR AS location, NULL::VARCHAR AS phase, NULL::BIGINT AS calls,
           NULL::BIGINT AS time_ns, NULL::BIGINT AS bytes, NULL::BIGINT AS id, NULL::BIGINT AS at_ns,
           NULL::BIGINT AS cut_ns, NULL::BOOLEAN AS unblock
    WHERE false"""


def among(trace_ids: Iterable[str]) -> str:
    return f"trace_id IN ({', '.join(map(literal, trace_ids))})"


def run_preamble(database: Database, rule: Rule, overrides: Mapping[str, float]) -> None:
    """Its macros are temporary, so that they belong to this branch of the database alone."""
    database.run(rule.fill(rule.preamble, overrides).replace("CREATE MACRO", "CREATE TEMP MACRO"))


def gather(database: Database, sql: str, trace_ids: Iterable[str]) -> int:
    """Returns how many there are."""
    [(count,)] = database.run(
        f"CREATE OR REPLACE TEMP TABLE instances AS SELECT * FROM (\n{sql}\n) "
        f"WHERE {among(trace_ids)} UNION ALL BY NAME {_OPTIONAL_COLUMNS}"
    ).fetchall()
    return int(count)


@contextmanager
def gathered_again(
    database: Database, rule: Rule, sql: str, trace_ids: Iterable[str], overrides: Mapping[str, float]
) -> Iterator[Database]:
    """A branch with the instances. A diagnosis keeps only their sums."""
    with database.branch() as branch:
        branch.register("raised", RAISED.empty_table())
        run_preamble(branch, rule, overrides)
        gather(branch, rule.fill(sql, overrides), trace_ids)
        # These only tell the replay what else a fix removes.
        branch.run("DELETE FROM instances WHERE time_ns = 0 AND calls = 0")
        yield branch
