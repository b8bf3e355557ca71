"""What the database does to save time and memory changes no answer."""

import pytest

from tests.support import SAMPLES, corpus, read, rows, value
from traceq.db import catalog, database

TIMELINE = SAMPLES / "chrome" / "simulated-sync-stall.json.gz"
TABLE = SAMPLES / "torch-table" / "sync-stall-simulated.txt"


@pytest.mark.parametrize(
    "folder", [pytest.param(lambda: SAMPLES, id="samples"), pytest.param(lambda: corpus("."), marks=pytest.mark.slow)]
)
def test_a_table_has_rows_only_for_traces_that_meet_its_condition(folder):
    traces = read(folder(), keep_going=True)
    for name, table in catalog.definitions().items():
        if table.condition:
            key = "trace_id" if "trace_id" in catalog.columns()[name] else "run_id"
            meeting = f"SELECT {key} FROM traces SEMI JOIN (FROM _totals WHERE {table.condition}) USING (trace_id)"
            assert value(traces, f"SELECT count(*) FROM {name} ANTI JOIN ({meeting}) USING ({key})") == 0, name


def test_a_table_that_is_left_empty_has_its_columns_and_makes_nothing_else():
    table, timeline = read(TABLE), read(TIMELINE)
    assert rows(table, "DESCRIBE _tree_budget") == rows(timeline, "DESCRIBE _tree_budget")
    made = table.database.run("SELECT table_name FROM duckdb_tables()").fetchall()
    assert ("_tree_budget",) in made and ("_work",) not in made


@pytest.mark.parametrize("limits", [{"_FEW_ROWS": 0}, {"_FEW_ROWS": 0, "_MANY_ROWS": 0}])
def test_the_number_of_rows_changes_neither_the_diagnosis_nor_the_settings_of_a_users_sql(monkeypatch, limits):
    settings = "SELECT current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit')) > 1.5e9"
    few = read(TIMELINE, TABLE)
    wanted = few.diagnose().to_dict(), rows(few, settings)
    for name, limit in limits.items():
        monkeypatch.setattr(database, name, limit)
    many = read(TIMELINE, TABLE)
    assert (many.diagnose().to_dict(), rows(many, settings)) == wanted
