-- Collectives are not hidden behind compute.
--
-- The part of a collective with no compute kernel beside it is exposed, and replay lets collectives take no time, as if
-- all were hidden. Their time includes waiting for other ranks, which only those ranks' traces can tell from the transfer.
-- A run without a GPU is judged only when all its ranks are given.
-- @evidence gpu_breakdown
-- @evidence summary top
-- @needs gpu_or_all_ranks, kernel_names
-- @gains 0.3 to 1: the last collective of a step has nothing to hide behind
-- @threshold medium = 0.15: the share of the wall time in exposed collectives that asks for action, if a third of it is saved
-- @threshold high = 0.35: the share that makes it urgent
-- @threshold on_cpu = 0.40: the share needed without a GPU, where the cores that compute also move the data, so little can be hidden
-- @const small_bytes = 1e6: below this a collective takes about as long whatever its size
-- @const mostly_one = 0.6: of all waiting, as for a straggler

-- @only_if
comm_ns > 0 OR NOT uses_gpu

-- @instances timeline
SELECT trace_id, id, duration_ns AS cut_ns, regexp_replace(name, '\(.*', '') AS name, phase, 1 / gpus AS calls, exposed_ns / gpus AS time_ns, duration_ns
FROM _exposed_comm
JOIN _window USING (trace_id)
UNION ALL BY NAME
SELECT trace_id, id, duration_ns AS cut_ns, name, 1 AS calls, own_ns * least(exposed_ns / sum(own_ns) OVER (PARTITION BY trace_id), 1) AS time_ns, own_ns
FROM (-- Collectives on several threads run side by side.
      SELECT *, beyond(start_ns, start_ns + duration_ns, max(start_ns + duration_ns) OVER earlier) AS own_ns FROM _collectives
      WINDOW earlier AS (PARTITION BY trace_id ORDER BY start_ns, id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))
JOIN (SELECT trace_id, sum(time_ns) AS exposed_ns FROM _host_time WHERE part = 'collective' AND NOT has_device_work GROUP BY trace_id) USING (trace_id)
WHERE exposed_ns > 0

-- @finding timeline
WITH totals AS (
    SELECT trace_id, avg(exposed_comm_ns) AS exposed_ns, avg(comm_ns) AS comm_ns FROM _timeline_breakdown WHERE is_used GROUP BY trace_id
    UNION ALL
    SELECT trace_id, sum(time_ns), sum(own_ns) FROM instances WHERE own_ns IS NOT NULL GROUP BY trace_id
), waiting AS (
    SELECT trace_id, sum(waited_ns) / count(DISTINCT rank) AS waited_ns FROM _arrivals GROUP BY trace_id
), kinds AS (
    SELECT trace_id, arg_max(kind, time_ns) AS kind, sum(small_ns) / sum(time_ns) AS small_share
    FROM (SELECT trace_id, kind, sum(duration_ns) AS time_ns, sum(duration_ns) FILTER (bytes < $small_bytes) AS small_ns FROM _exchanges GROUP BY ALL)
    GROUP BY trace_id
), latest AS (
    SELECT run_id, arg_max(rank, delay_ns) AS late_rank, max(delay_ns) < $mostly_one * sum(delay_ns) AS take_turns
    FROM (SELECT run_id, rank, sum(mean_delay_ns) AS delay_ns FROM _arrivals WHERE is_last GROUP BY ALL)
    GROUP BY run_id
)
SELECT trace_id, exposed_ns AS time_ns, exposed_ns / wall_ns AS share,
       CASE WHEN waited_ns >= comm_ns / 2 THEN CASE WHEN take_turns THEN 'turns' WHEN NOT take_turns THEN 'late' END END AS advice,
       -- Replay knows only a quicker transfer, which is no cure for ranks that take turns.
       CASE WHEN advice IS DISTINCT FROM 'turns' THEN at_most(saving_ns, exposed_ns) END AS saving_ns,
       grade(least(exposed_ns, 3 * suspects.saving_ns) / steady_ns, $medium, $high) AS severity,
       comm_ns, at_most(waited_ns / comm_ns, 1) AS waited_share, late_rank,
       parallelism_of(coalesce(kind, collective_kind(culprit)), phase, framework = 'pytorch' AND has_ops AND NOT list_contains(roles, 'backward')) AS exchange,
       small_share >= $most AS small,
       culprit ILIKE '%ccl%' AS links, waited_ns IS NULL AS alone, CASE WHEN NOT uses_gpu THEN 'collectives' END AS query,
       CASE WHEN waited_ns >= comm_ns / 2 THEN 'straggler' END AS caused_by
FROM suspects
JOIN totals USING (trace_id)
JOIN _window USING (trace_id)
JOIN (SELECT trace_id, has_ops, roles, uses_gpu FROM _facts) USING (trace_id)
LEFT JOIN waiting USING (trace_id)
LEFT JOIN kinds USING (trace_id)
LEFT JOIN latest USING (run_id)
WHERE share >= CASE WHEN uses_gpu THEN $medium / 3 ELSE $on_cpu END

-- @instances summary
SELECT trace_id, regexp_replace(name, '\(.*', '') AS name, calls, self_ns AS time_ns
FROM _summary
WHERE role = 'collective' AND side = 'device' AND self_ns > 0

-- @finding summary
WITH compute AS (
    SELECT trace_id, any_value(gpu_ns) IS NOT NULL AS is_whole,
           -- Where the total counts some time twice, only the listed rows can be compared.
           coalesce(any_value(gpu_ns - comm_ns - copy_ns),
                    greatest(sum(self_ns) FILTER (category = 'kernel' AND role IS DISTINCT FROM 'collective'),
                             sum(device_self_ns) FILTER (name LIKE 'aten::%'))) AS compute_ns
    FROM _summary
    JOIN _facts USING (trace_id)
    GROUP BY trace_id
)
SELECT trace_id, time_ns, time_ns / (time_ns + compute_ns) AS share, 'inferred' AS evidence,
       -- Compute can hide at most its own length.
       grade((time_ns - compute_ns) / (time_ns + compute_ns), $medium / 3, $high) AS severity,
       compute_ns, NOT is_whole AS listed, time_ns > compute_ns AS explanation, time_ns - compute_ns AS exposed_ns,
       parallelism_of(nullif(collective_kind(culprit), 'send_recv'), NULL, false) AS exchange, false AS small, culprit ILIKE '%ccl%' AS links
FROM suspects
JOIN compute USING (trace_id)
WHERE share >= $medium
