-- The iterations of a log, as warm-up and jitter judge them. Without times, the cost is the inverse of the throughput.
-- @materialize if category = 'throughput' OR record = 'aggregate' AND rows_in_steps > 0
WITH throughputs AS (
    SELECT trace_id, id, step, 1 / value AS cost, NULL AS wall_ns, unit
    FROM events
    WHERE category = 'throughput' AND step IS NOT NULL AND value > 0 AND trace_id NOT IN (SELECT DISTINCT trace_id FROM _logged_steps)
    QUALIFY unit = min(unit) OVER (PARTITION BY trace_id)
), costs AS (
    SELECT logged.*, from_start, is_smoothed
    FROM (SELECT trace_id, id, step, wall_ns::DOUBLE AS cost, wall_ns FROM _logged_steps WHERE wall_ns > 0
          UNION ALL SELECT * EXCLUDE (unit) FROM throughputs) logged
    JOIN _stated USING (trace_id)
)
-- The unit joins afterwards, to keep the rows narrow while they are sorted.
SELECT trace_id, id, step, cost, wall_ns, unit, pace.* EXCLUDE (trace_id, id, step, cost, wall_ns)
FROM paced('costs') pace
LEFT JOIN (SELECT DISTINCT trace_id, unit FROM throughputs) USING (trace_id)
