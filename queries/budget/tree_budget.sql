-- The budget of timelines and call trees, as one row for each op or function of each part.
-- @materialize if record IN ('span', 'stack')
WITH kernels_run AS (
    SELECT trace_id, class AS part, op, owner, name, frame_id, sum(beyond(work.start_ns, end_ns, compute_until_ns)) AS time_ns
    FROM (SELECT trace_id, id, start_ns, end_ns, compute_until_ns FROM _work WHERE is_compute) work
    JOIN (SELECT trace_id, id, class, op, owner, name, frame_id FROM _kernel_classes) USING (trace_id, id)
    GROUP BY ALL
), on_gpus AS (
    SELECT trace_id, part, known_name(op, known_name(owner, name)) AS name, frame_id, time_ns FROM kernels_run
    UNION ALL BY NAME
    SELECT trace_id, 'collective' AS part, name, sum(exposed_ns) AS time_ns FROM _exposed_comm GROUP BY ALL
    UNION ALL BY NAME
    SELECT trace_id, 'queued' AS part, sum(duration_ns / gpus) AS time_ns FROM _stalls GROUP BY ALL
    UNION ALL BY NAME
    -- Copies share what no kernel hides.
    SELECT trace_id, 'copy' AS part, name, frame_id, copy_ns * sum(duration_ns) / nullif(sum(sum(duration_ns)) OVER (PARTITION BY trace_id), 0) AS time_ns
    FROM events
    JOIN (SELECT trace_id, sum(copy_ns) AS copy_ns FROM _timeline_breakdown GROUP BY ALL) USING (trace_id)
    WHERE record = 'span' AND category IN ('memcpy', 'memset')
    GROUP BY trace_id, name, frame_id, copy_ns
), placed AS (
    SELECT *, part AS topic, part IN ('python', 'host', 'wait', 'gc', 'io', 'finalizer', 'data', 'debug') OR part = 'startup' AND chore IS NOT NULL AS is_code
    FROM _host_time
), by_function AS (
    FROM placed WHERE is_code
), on_host AS (
    SELECT trace_id, topic AS part, unnest([name, NULL]) AS name, location, unnest([named_ns, time_ns - named_ns]) AS time_ns FROM culprits_of('by_function')
    UNION ALL BY NAME
    SELECT trace_id, part, known_name(op, name) AS name, frame_id, sum(time_ns) AS time_ns
    FROM placed
    WHERE NOT is_code
    GROUP BY ALL
), together AS (
    SELECT *, 'host' AS side FROM on_host
    UNION ALL BY NAME
    -- Several GPUs work at once, so they share the time in which any of them does.
    SELECT * EXCLUDE (left_ns) REPLACE (time_ns * left_ns / nullif(sum(time_ns) OVER (PARTITION BY trace_id), 0) AS time_ns), 'device' AS side
    FROM on_gpus
    JOIN (SELECT trace_id, wall_ns - sum(time_ns) AS left_ns FROM _leaves JOIN traces USING (trace_id) GROUP BY trace_id, wall_ns) USING (trace_id)
)
-- Where events are missing, a gap may as well hold the GPU's work.
SELECT together.trace_id, side, CASE WHEN damaged AND part = 'host' AND name IS NULL THEN 'unlisted' ELSE part END AS part, name,
       coalesce(together.location, frame.location) AS location, sum(time_ns) AS time_ns
FROM together
JOIN (SELECT trace_id, damaged FROM _facts) USING (trace_id)
LEFT JOIN _frames frame ON frame.trace_id = together.trace_id AND frame.id = frame_id
GROUP BY ALL
