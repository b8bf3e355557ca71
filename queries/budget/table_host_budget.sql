-- The host's side of a table, by part. Rows are cut off and callers are unknown, so a part also claims the inclusive
-- time of its longest row: from what is not listed and, if it holds all that it calls, from the other rows too.
-- @materialize if record = 'aggregate' AND rows_in_steps < row_count
-- @const calls_little_else = 1.25: more, and a function may as well be an unrelated one
-- @const fits = 1.05: printed figures are rounded
WITH once AS (
    SELECT trace_id, name, sum(time_ns) AS once_ns FROM (FROM _summary_startup UNION ALL BY NAME FROM _python_startup) GROUP BY ALL
), own AS MATERIALIZED (
    SELECT * REPLACE (CASE WHEN once_ns >= coalesce(self_ns, inclusive_ns) / 2 AND part <> 'compile' THEN 'startup' ELSE part END AS part)
    FROM _table_rows
    LEFT JOIN once USING (trace_id, name)
), longest AS (
    -- Of the rows that take about as long, the innermost says most.
    SELECT trace_id, part, arg_min({name: name, location: location}, (inclusive_ns, id)) AS inner_row, max(inclusive_ns) AS inclusive_ns
    FROM (FROM own WHERE part NOT IN ('python', 'host', 'optimizer')
          QUALIFY inclusive_ns >= $as_whole * max(inclusive_ns) OVER (PARTITION BY trace_id, part))
    GROUP BY trace_id, part
), passes AS (
    -- The forward and the backward pass do not contain each other.
    SELECT trace_id, 'model' AS part, sum(pass_ns) AS passes_ns
    FROM (SELECT trace_id, contains(name, 'backward') AS pass, max(inclusive_ns) AS pass_ns FROM own WHERE part = 'model' AND is_stacks GROUP BY ALL)
    GROUP BY trace_id
), listed AS (
    SELECT trace_id, part, any_value(total_ns) AS total_ns, coalesce(sum(self_ns), 0) AS listed_ns,
           arg_max({name: name, location: location}, (self_ns, -id)) FILTER (self_ns > 0) AS largest_row, coalesce(max(self_ns), 0) AS largest_ns
    FROM own
    GROUP BY trace_id, part
), wanted AS (
    -- A loader reads files itself.
    SELECT *, part IN ('data', 'compile', 'gc', 'finalizer', 'startup') OR part = 'io' AND NOT bool_or(part = 'data') OVER trace AS holds_all,
           -- An op of no known kind may hold any of the others.
           greatest(greatest(inclusive_ns, passes_ns) - CASE WHEN part IN ('other', 'launch') THEN sum(listed_ns) OVER trace ELSE listed_ns END, 0) AS wanted_ns
    FROM listed
    LEFT JOIN longest USING (trace_id, part)
    LEFT JOIN passes USING (trace_id, part)
    WINDOW trace AS (PARTITION BY trace_id)
), demands AS (
    -- What holds all that it calls is served first, and the rows that are likeliest to be among those calls last.
    SELECT trace_id, part, total_ns, CASE WHEN holds_all THEN 1 WHEN part IN ('model', 'sync', 'launch') OR is_matrix_work(part) THEN 2 ELSE 3 END AS turn,
           listed_ns + CASE WHEN holds_all THEN wanted_ns ELSE 0 END AS demand_ns
    FROM wanted
    UNION ALL
    SELECT trace_id, part, total_ns, 4 + (part IN ('model', 'other', 'launch'))::INT, wanted_ns FROM wanted WHERE NOT holds_all
), granted AS (
    SELECT trace_id, part, sum(granted_ns) AS time_ns
    FROM (SELECT trace_id, part, least(demand_ns, greatest(total_ns - coalesce(sum(demand_ns) OVER earlier, 0), 0)) AS granted_ns
          FROM demands
          WINDOW earlier AS (PARTITION BY trace_id ORDER BY turn, part = 'wait', demand_ns DESC, part ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))
    GROUP BY trace_id, part
), parts AS MATERIALIZED (
    SELECT trace_id, part, total_ns, time_ns, listed_ns,
           unnest(CASE WHEN time_ns > 2 * largest_ns AND time_ns > 1.5 * listed_ns OR holds_all THEN inner_row ELSE largest_row END),
           total_ns - coalesce(sum(time_ns) FILTER (part NOT IN ('python', 'host')) OVER (PARTITION BY trace_id), 0) AS room_ns
    FROM wanted
    JOIN granted USING (trace_id, part)
), own_code AS (
    SELECT trace_id, id, name, location, inclusive_ns, is_own FROM own
    WHERE part IN ('python', 'host') AND (is_stacks OR self_ns IS NULL) AND NOT is_nameless(name) AND NOT is_plumbing(name)
), descended AS (
    -- A function that fits into what the other parts leave holds none of them. The last one with half of that is to blame.
    SELECT trace_id, part, own_code.name, own_code.location, least(inclusive_ns, room_ns) AS inclusive_ns
    FROM parts
    JOIN own_code USING (trace_id)
    WHERE part IN ('python', 'host') AND own_code.inclusive_ns BETWEEN time_ns / 2 AND $fits * room_ns
    QUALIFY row_number() OVER (PARTITION BY trace_id ORDER BY own_code.inclusive_ns >= room_ns / 2 DESC, is_own DESC,
                               CASE WHEN own_code.inclusive_ns >= room_ns / 2 THEN own_code.inclusive_ns END, own_code.inclusive_ns DESC, id) = 1
), callers AS (
    -- A function of the user's that takes just longer than a chore is taken to be its caller.
    SELECT trace_id, part, arg_min(own_code.location || ' ' || own_code.name, (inclusive_ns, id)) AS caller
    FROM parts
    JOIN own_code USING (trace_id)
    WHERE part IN ('gc', 'io', 'wait', 'sync') AND is_own AND inclusive_ns BETWEEN time_ns AND $calls_little_else * time_ns
    GROUP BY trace_id, part
), named AS (
    SELECT trace_id, part, total_ns, coalesce(descended.name, parts.name) AS name, greatest(time_ns, inclusive_ns) AS time_ns,
           CASE WHEN descended.name IS NULL THEN coalesce(caller, parts.location) ELSE descended.location END AS location
    FROM parts
    LEFT JOIN descended USING (trace_id, part)
    LEFT JOIN callers USING (trace_id, part)
)
SELECT * FROM named WHERE time_ns > 0
UNION ALL BY NAME
SELECT trace_id, 'unlisted' AS part, total_ns, total_ns - coalesce(sum(time_ns), 0) AS time_ns FROM named GROUP BY trace_id, total_ns
