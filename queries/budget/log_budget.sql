-- The budget of a log: its steady steps, of which it tells only the wait for input apart.
WITH logged AS (
    SELECT trace_id, sum(coalesce(interval_ns, wall_ns)) AS wall_ns,
           sum(coalesce(interval_data_ns, least(coalesce(waited_ns, 0), wall_ns))) AS data_ns, any_value(name) AS name
    FROM _log_pace
    LEFT JOIN (SELECT trace_id, step, sum(duration_ns) AS waited_ns, any_value(name) AS name FROM _input_waits GROUP BY ALL) USING (trace_id, step)
    LEFT JOIN (FROM _logged_intervals WHERE interval_data_ns <= interval_ns) USING (trace_id, id)
    WHERE NOT is_warming
    GROUP BY trace_id
)
SELECT trace_id, 'host' AS side, 'data' AS part, name, NULL::VARCHAR AS location, data_ns AS time_ns FROM logged
UNION ALL
SELECT trace_id, 'host', 'unlisted', NULL, NULL, wall_ns - data_ns FROM logged
