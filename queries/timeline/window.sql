-- The part of a timeline that rules measure a loss against. A trace of a whole process also holds set-up and exit, so
-- there it is the time from the GPU's first work to its last. One-time costs are left out either way.
-- @materialize if record = 'span'
WITH gpus AS (
    SELECT trace_id, min(first_ns) AS first_ns, max(done_ns) AS last_ns, avg(busy_ns) AS busy_ns, count(*) AS gpus
    FROM _devices
    WHERE is_used
    GROUP BY trace_id
), edges AS (
    SELECT trace_id, gpus, busy_ns, last_ns - begin_ns AS until_last_ns,
           gpus IS NOT NULL AND NOT has_steps AND (NOT has_ops OR coalesce(startup_ns < first_ns, false)) AS is_whole_process,
           CASE WHEN is_whole_process THEN first_ns ELSE begin_ns END AS from_ns,
           CASE WHEN is_whole_process THEN last_ns ELSE end_ns END    AS to_ns
    FROM _facts
    LEFT JOIN gpus USING (trace_id)
    LEFT JOIN (SELECT trace_id, min(start_ns) AS startup_ns FROM _startup GROUP BY trace_id) USING (trace_id)
    WHERE is_timeline
)
SELECT trace_id, coalesce(gpus, 1) AS gpus, busy_ns, is_whole_process, until_last_ns, to_ns, to_ns - from_ns AS window_ns,
       greatest(window_ns - coalesce(sum(beyond(start_ns, at_most(start_ns + time_ns, to_ns), from_ns)), 0), busy_ns, 1) AS steady_ns
FROM edges
LEFT JOIN _startup USING (trace_id)
GROUP BY trace_id, gpus, busy_ns, is_whole_process, until_last_ns, from_ns, to_ns
