-- The steps of a timeline's slowest process, as warm-up and jitter judge them.
-- @materialize if record = 'span' AND category = 'step'
WITH done AS (
    SELECT trace_id, step, count(*) AS ops FROM events WHERE category IN ('op', 'kernel') AND step IS NOT NULL GROUP BY ALL
), own AS (
    SELECT *, median(wall_ns) OVER trace AS median_ns, max(step) OVER trace AS last_step,
           coalesce(ops >= median(ops) OVER trace * 2 / 3, false) AS is_complete
    FROM (SELECT * EXCLUDE (mean_ns) FROM (SELECT *, avg(wall_ns) OVER (PARTITION BY trace_id, process) AS mean_ns FROM _step_times WHERE is_comparable)
          QUALIFY process = first(process) OVER (PARTITION BY trace_id ORDER BY mean_ns DESC, process))
    LEFT JOIN done USING (trace_id, step)
    WINDOW trace AS (PARTITION BY trace_id)
), costs AS (
    SELECT trace_id, id, step, wall_ns::DOUBLE AS cost, wall_ns, NULL::VARCHAR AS unit,
           from_start, false AS is_smoothed
    FROM own
    JOIN (SELECT trace_id, from_start FROM _stated) USING (trace_id)
    -- The profiler often stops just after a new step has begun.
    WHERE (step < last_step OR wall_ns >= median_ns / 2 OR is_complete) AND wall_ns > 0
)
SELECT * FROM paced('costs')
