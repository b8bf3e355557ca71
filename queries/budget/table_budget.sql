-- The budget of a table: the side that bounds the run, as one row for each op or kernel of each part.
-- @materialize if record = 'aggregate' AND rows_in_steps < row_count
WITH tables AS (
    SELECT _summary_load.*, counts_ranges FROM _summary_load JOIN _stated USING (trace_id) ANTI JOIN _leaves USING (trace_id) WHERE ops_ns IS NULL
), candidates AS (
    SELECT trace_id, false AS is_op, coalesce(class, CASE WHEN category = 'other' THEN 'other' ELSE 'copy' END) AS part, name, location, self_ns AS time_ns,
           NULL AS inclusive_ns
    FROM _summary
    LEFT JOIN (SELECT trace_id, id, class FROM _kernel_classes) USING (trace_id, id)
    WHERE side = 'device' AND self_ns > 0
    UNION ALL
    SELECT trace_id, true, CASE WHEN role = 'move' AND (copy_ns >= device_self_ns / 2 OR trace_id IN (SELECT trace_id FROM _hidden_copies)) THEN 'copy'
                                WHEN role = 'collective' THEN 'collective' ELSE coalesce(class, 'other') END, name, location,
           coalesce(device_self_ns, 0), device_ns
    FROM _summary
    JOIN (SELECT trace_id, copy_ns FROM tables) USING (trace_id)
    LEFT JOIN _name_classes USING (trace_id, category, name)
    WHERE side = 'host' AND (device_self_ns > 0 OR category = 'op' AND device_ns > 0)
), sums AS (
    -- Ops and kernels hold the same time. The ops have the better names, if they hold as much.
    SELECT trace_id, coalesce(sum(time_ns) FILTER (is_op), 0) >= $bulk * coalesce(sum(time_ns) FILTER (NOT is_op), 0) AS by_ops,
           CASE WHEN by_ops THEN sum(time_ns) FILTER (is_op) ELSE sum(time_ns) FILTER (NOT is_op) END AS listed_ns,
           max(inclusive_ns) AS longest_ns
    FROM candidates
    GROUP BY trace_id
), totals AS (
    -- Some totals count a label's range beside the kernels in it, and the oldest count each op beside its caller.
    SELECT trace_id, by_ops, listed_ns, gpu_ns, steady_ns, host_ns, CASE
               WHEN counts_ranges THEN greatest(device_ns - coalesce(ranges_ns, 0), longest_ns, listed_ns)
               WHEN listed_ns = 0 AND time_basis = 'event-timed' THEN longest_ns
               ELSE greatest(coalesce(device_ns, longest_ns), listed_ns) END AS total_ns
    FROM sums
    JOIN tables USING (trace_id)
    LEFT JOIN (SELECT trace_id, sum(duration_ns) AS ranges_ns FROM _summary WHERE side = 'device' AND self_ns IS NULL GROUP BY ALL) USING (trace_id)
), on_gpu AS (
    -- Where the GPU's total is unknown, a host that mostly waits shows that the GPU bounds the run.
    SELECT trace_id, by_ops, listed_ns, total_ns
    FROM totals
    WHERE coalesce(greatest(gpu_ns, total_ns) >= steady_ns / 2, true)
       OR gpu_ns IS NULL AND total_ns >= steady_ns / 10 AND trace_id IN (SELECT trace_id FROM _table_host_budget WHERE part = 'sync' AND time_ns >= total_ns / 2)
), listed AS (
    SELECT candidates.*, listed_ns, total_ns FROM candidates JOIN on_gpu USING (trace_id) WHERE is_op = by_ops
), claims AS (
    -- An op holds what it launches through rows that are cut off. One of no known class may hold any of the others.
    SELECT trace_id, part, unnest(arg_max({name: name, location: location}, (inclusive_ns, -length(name)))), any_value(total_ns - listed_ns) AS unlisted_ns,
           greatest(max(inclusive_ns) FILTER (inclusive_ns <= total_ns) - CASE part WHEN 'other' THEN any_value(listed_ns) ELSE sum(time_ns) END, 0) AS wanted_ns
    FROM listed
    GROUP BY trace_id, part
), items AS (
    SELECT trace_id, part, name, location, time_ns FROM listed
    UNION ALL
    SELECT trace_id, part, name, location, least(wanted_ns, greatest(unlisted_ns - coalesce(sum(wanted_ns) OVER earlier, 0), 0))
    FROM claims
    WINDOW earlier AS (PARTITION BY trace_id ORDER BY part = 'other', wanted_ns DESC, part ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT trace_id, 'device' AS side, part, name, location, sum(time_ns) AS time_ns FROM items GROUP BY ALL
UNION ALL BY NAME
SELECT trace_id, 'device' AS side, 'unlisted' AS part, total_ns - sum(time_ns) AS time_ns FROM items JOIN on_gpu USING (trace_id) GROUP BY trace_id, total_ns
UNION ALL BY NAME
SELECT * EXCLUDE (total_ns), 'host' AS side FROM _table_host_budget ANTI JOIN on_gpu USING (trace_id)
