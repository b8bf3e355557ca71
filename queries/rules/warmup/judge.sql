-- One-time costs distort the figures: creating a context, loading kernels, autotuning, compiling, or slow first steps.
--
-- They are no problem in a long run. They matter because every mean and share in a short recording includes them.
-- @evidence one_time_costs
-- @needs start
-- @explains gpu-idle
-- @after attention, fusion, kv-cache, occupancy, optimizer, precision
-- @gains 0.9 to 1.05: first calls that were only a little slow are not told from later ones
-- @threshold medium = 0.25: the share of the recorded time that makes its figures misleading
-- @threshold high = 0.50: the share at which they are mostly start-up
-- @threshold slow_first_step = 2: how many times the later median a first step must take
-- @const warm_gap_ns = 50e3: the most that a warm framework needs to get from one launch to the next

-- @instances timeline
WITH slow_steps AS (
    SELECT trace_id, step, wall_ns - usual_cost AS excess_ns
    FROM _timeline_pace
    ANTI JOIN _recompiles USING (trace_id, step)
    WHERE steps >= 3
    QUALIFY is_warming AND first(cost / usual_cost) OVER (PARTITION BY trace_id ORDER BY position) >= $slow_first_step
)
SELECT trace_id, id, start_ns AS at_ns, cut_ns, name, location, phase, 1 AS calls, time_ns, 0 AS step_excess_ns
FROM _startup
UNION ALL BY NAME
SELECT trace_id, id, cut_ns, 'import' AS name, location, calls, time_ns, 0 AS step_excess_ns FROM _chores WHERE role = 'import'
UNION ALL BY NAME
-- The copies go with the calls that made them.
SELECT upload.trace_id, upload.id, duration_ns AS cut_ns, name, location, call.phase, 0 AS calls, 0 AS time_ns, 0 AS step_excess_ns
FROM _weight_uploads upload
JOIN _startup call ON call.trace_id = upload.trace_id AND call.id = launch_id
UNION ALL BY NAME
-- Where start-up fills a stretch, the first call of everything else in it is slow too.
SELECT trace_id, launch_id AS id, greatest(issued_ns - duration_ns, 0) AS at_ns, duration_ns - $warm_gap_ns AS cut_ns, 0 AS calls, 0 AS time_ns, 0 AS step_excess_ns
FROM _late_gaps
JOIN (SELECT trace_id, min(start_ns) AS from_ns, max(start_ns + time_ns) AS to_ns FROM _startup GROUP BY trace_id
      HAVING count(*) >= 3 AND sum(time_ns) >= $most * (to_ns - from_ns)) USING (trace_id)
WHERE cause IN ('launch', 'host', 'alloc', 'sync') AND start_ns < to_ns AND start_ns + duration_ns > from_ns AND duration_ns > $warm_gap_ns AND NOT is_edge
UNION ALL BY NAME
SELECT trace_id, CASE WHEN found_ns IS NULL THEN 'step ' ELSE 'the rest of step ' END || step AS name, 1 AS calls,
       greatest(excess_ns - coalesce(found_ns, 0), 0) AS time_ns, excess_ns AS step_excess_ns
FROM slow_steps
LEFT JOIN (SELECT trace_id, step, sum(time_ns) AS found_ns FROM _startup GROUP BY ALL) USING (trace_id, step)

-- @finding timeline
SELECT trace_id, time_ns, time_ns / wall_ns AS share, false AS recurs,
       CASE WHEN step_excess_ns > 0 THEN time_ns ELSE saving_ns END AS saving_ns,
       -- A cause that lasts comes before one that a long run pays once.
       grade(least(time_ns, coalesce(greatest(suspects.saving_ns, nullif(step_excess_ns, 0)), time_ns)) / coalesce(until_last_ns, wall_ns), $medium,
             CASE WHEN trace_id IN (SELECT trace_id FROM raised) THEN 2 ELSE $high END) AS severity,
       -- Start-up before the GPU's first work explains none of the idle time after it.
       least(CASE WHEN step_excess_ns > 0 THEN time_ns ELSE coalesce(suspects.saving_ns, time_ns) END, later_ns) AS explains_ns
FROM suspects
JOIN (SELECT trace_id, sum(step_excess_ns) AS step_excess_ns FROM instances GROUP BY trace_id) USING (trace_id)
-- What follows the GPU's last work in a whole process is only its exit.
LEFT JOIN (SELECT trace_id, until_last_ns, window_ns - steady_ns AS later_ns FROM _window WHERE is_whole_process) USING (trace_id)
WHERE share >= $medium / 5

-- @instances summary
SELECT * FROM _summary_startup

-- @finding summary
SELECT trace_id, time_ns, at_most(time_ns / coalesce(load.host_ns, clock_ns), 1) AS share, 'inferred' AS evidence,
       -- On a GPU that is busy throughout, a slow call waited for it.
       grade(least(time_ns, clock_ns - CASE WHEN has_ops THEN gpu_ns END) / clock_ns, $medium, $high) AS severity,
       false AS recurs, contains(culprit, 'dynamo_timed') AND culprit_calls > 2 AS may_recompile
FROM suspects
JOIN _summary_load load USING (trace_id)
WHERE time_ns >= $medium / 5 * clock_ns

-- @instances stacks
SELECT trace_id, CASE kind WHEN 'import' THEN 'import' ELSE name END AS name, CASE WHEN kind <> 'import' THEN location END AS location, calls, time_ns, kind
FROM _python_startup

-- @finding stacks
SELECT trace_id, least(time_ns, total_ns) AS time_ns, at_most(time_ns / total_ns, 1) AS share, 'inferred' AS evidence, false AS recurs,
       grade(share, $medium, $high) AS severity, kind, kind = 'compile' AND culprit_calls IS NULL AS may_recompile
FROM suspects
JOIN _host_clock USING (trace_id)
JOIN (SELECT trace_id, arg_max(kind, time_ns) AS kind FROM instances GROUP BY trace_id) USING (trace_id)
WHERE share >= $medium / 2

-- @instances log
SELECT trace_id, step_unit || ' ' || step AS name, 1 AS calls, pace.wall_ns - usual_cost AS time_ns
FROM _log_pace pace
JOIN (SELECT trace_id, step_unit FROM _stated) USING (trace_id)
WHERE is_warming
-- A running mean only carries the first step over into the next lines.
QUALIFY first(cost / usual_cost) OVER (PARTITION BY trace_id ORDER BY position) >= $slow_first_step AND (position = 1 OR NOT is_smoothed)

-- @finding log
WITH pace AS (
    SELECT trace_id, sum(own_cost - usual_cost) FILTER (is_warming) / sum(own_cost) AS share, arg_min(cost, position) AS first_cost,
           any_value(usual_cost) AS usual_cost, avg(own_cost) AS mean_cost, any_value(unit) AS unit, min(step) AS first_step,
           sum(waited_ns) FILTER (is_warming) / sum(wall_ns) FILTER (is_warming) AS loading
    FROM (SELECT *, CASE WHEN is_smoothed AND is_warming AND position > 1 THEN usual_cost ELSE cost END AS own_cost FROM _log_pace)
    LEFT JOIN (SELECT trace_id, step, sum(duration_ns) AS waited_ns FROM _input_waits GROUP BY ALL) USING (trace_id, step)
    GROUP BY trace_id
)
SELECT trace_id, time_ns, share, CASE WHEN first_step <= 1 THEN time_ns END AS saving_ns, false AS recurs, grade(share, $medium, $high) AS severity,
       first_step > 1 AS logged, step_unit, first_cost / usual_cost AS ratio, unit IS NULL AS is_timed, unit,
       first_cost, usual_cost, mean_cost, 1 / first_cost AS first_rate, 1 / usual_cost AS usual_rate,
       first_step, CASE WHEN first_step > 1 AND time_ns > 0 THEN time_ns::DOUBLE * first_step END AS all_ns,
       CASE WHEN loading >= 0.5 THEN loading END AS loading_share
FROM suspects
JOIN pace USING (trace_id)
JOIN (SELECT trace_id, step_unit FROM _stated) USING (trace_id)
