-- Steady iterations vary widely, spike or drift. Warm-up is left out, and medians and quantiles keep one odd iteration
-- from passing for a trend. A load log from the same source is used as supporting evidence.
-- @evidence steps
-- @needs steps
-- @threshold spread = 1.5: the ratio of the slowest tenth to the fastest tenth that counts as varying widely
-- @threshold spike = 2.5: how many times the median makes an iteration a spike
-- @threshold drift = 1.25: the ratio between the medians of the first and last thirds that counts as drift
-- @threshold medium = 0.10: the share of the time lost that asks for action
-- @threshold high = 0.40: the share that makes it urgent
-- @threshold least_steps = 5: fewer steady iterations are not judged
-- @const least_for_drift = 9: steps, so that each third has a median
-- @const least_for_spread = 8: steps, so that the tenths are not just the extremes
-- @const least_logged = 3: people paste few lines; of so few, only steep growth or a great spike is judged
-- @const steep = 1.5: from the first of them to the last; noise seldom does that one step at a time
-- @const regular = 1.1: how far the intervals between periodic spikes may differ
-- @const swing_percent = 30: a GPU's load that varies by this much is not kept fed
-- @const busy_percent = 85: one that stays above this is
CREATE MACRO uneven(pace) AS TABLE
WITH counted AS MATERIALIZED (
    SELECT trace_id, count(*) AS steady_steps, min(position) - 1 AS warming_steps FROM query_table(pace) WHERE NOT is_warming GROUP BY trace_id
), steady AS NOT MATERIALIZED (
    SELECT *, position - warming_steps AS place, cost >= $spike * usual_cost AS is_spike
    FROM query_table(pace)
    JOIN counted USING (trace_id)
    WHERE NOT is_warming
), overall AS MATERIALIZED (
    SELECT trace_id, count(*) AS steady_steps, sum(cost) AS total_cost, min(cost) AS least_cost, max(cost) AS most_cost,
           count(*) FILTER (is_spike) AS spikes, sum(cost - usual_cost) FILTER (is_spike) AS spike_cost, bool_or(is_smoothed) AS is_smoothed,
           any_value(usual_cost) AS usual_cost,
           quantile_cont(cost, [0.1, 0.9]) AS tenths,
           median(CASE WHEN place <= greatest(3, steps / 6) THEN cost END) AS earliest_cost,
           quantile_cont(CASE WHEN place <= (steady_steps + 2) // 3 THEN cost END, [0.2, 0.5, 0.8]) AS first_third,
           quantile_cont(CASE WHEN place > steady_steps - steady_steps // 3 THEN cost END, [0.2, 0.5, 0.8]) AS last_third
    FROM steady
    GROUP BY trace_id
), trends AS (
    SELECT * EXCLUDE (tenths, earliest_cost, first_third, last_third), tenths[1] AS fast_cost, tenths[2] / fast_cost AS spread, last_third[2] AS late_cost,
           -- A run that slows down soon and then levels off has done so within its first third.
           least(first_third[2], CASE WHEN late_cost > first_third[2] THEN earliest_cost END) AS early_cost,
           -- A trend leaves the two thirds apart, where noise mixes them.
           first_third[3] < last_third[1] OR first_third[1] > last_third[3] AS is_apart
    FROM overall
), regular AS MATERIALIZED (
    SELECT trace_id, mode(since_last) AS usual_gap
    FROM (SELECT trace_id, step - lag(step) OVER (PARTITION BY trace_id ORDER BY position) AS since_last FROM steady WHERE is_spike)
    GROUP BY trace_id
    HAVING count(*) >= 3 AND max(since_last) <= $regular * min(since_last)
), successive AS (
    -- Sorting millions of steps is costly, so it is done only where their order can matter.
    SELECT trace_id, mode(stride) AS stride, bool_and(has_grown) AS has_grown
    FROM (SELECT trace_id, step - lag(step) OVER trace AS stride, coalesce(cost > lag(cost) OVER trace, true) AS has_grown
          FROM steady
          SEMI JOIN (SELECT trace_id FROM regular UNION SELECT trace_id FROM trends WHERE late_cost / early_cost >= $drift) USING (trace_id)
          WINDOW trace AS (PARTITION BY trace_id ORDER BY position))
    GROUP BY trace_id
), figures AS MATERIALIZED (
    SELECT * EXCLUDE (usual_gap, stride, has_grown), nullif(usual_gap, stride) AS period,
           -- A running mean goes on falling long after a slow start.
           CASE WHEN is_smoothed AND is_apart AND late_cost < early_cost THEN NULL
                WHEN steady_steps >= $least_for_drift AND is_apart AND greatest(late_cost / early_cost, early_cost / late_cost) >= $drift THEN 'drift'
                WHEN has_grown AND late_cost / early_cost >= $drift THEN 'drift'
                WHEN spike_cost >= $medium / 4 * total_cost AND (spike_cost >= $medium * total_cost OR spread < $spread) THEN 'spikes'
                WHEN steady_steps >= $least_for_spread AND spread >= $spread THEN 'spread' END AS shape,
           CASE WHEN shape = 'spikes' THEN usual_cost ELSE fast_cost END AS fair_cost, CASE WHEN shape = 'spikes' THEN $spike * usual_cost ELSE 0 END AS slow_cost
    FROM trends
    LEFT JOIN regular USING (trace_id)
    LEFT JOIN successive USING (trace_id)
    WHERE shape IS NOT NULL AND (steady_steps >= $least_steps OR pace = '_log_pace' AND steady_steps >= $least_logged
                                 AND most_cost >= least_cost * CASE shape WHEN 'drift' THEN $steep ELSE 2 * $spike END)
)
SELECT trace_id, figures.* EXCLUDE (trace_id, fast_cost, fair_cost, slow_cost), unit, step, 1 AS calls,
       CASE WHEN shape = 'spikes' OR shape = 'spread' AND wall_ns IS NOT NULL THEN 'step ' || step END AS name,
       cost - fair_cost AS lost_cost,
       CASE WHEN wall_ns IS NOT NULL THEN lost_cost END AS time_ns
FROM steady
JOIN figures USING (trace_id)
WHERE cost > fair_cost AND cost >= slow_cost;

CREATE MACRO as_logged(cost, unit) AS CASE WHEN unit IS NULL THEN cost ELSE 1 / cost END;

-- @unchecked
CASE WHEN readings < CASE WHEN is_log THEN $least_logged ELSE $least_steps END THEN 'few_iterations' ELSE lacks.fine_times END

-- @instances timeline
SELECT * FROM uneven('_timeline_pace')

-- @instances log
SELECT * FROM uneven('_log_pace')
-- A server's pace follows its load, so only a load that stays the same shows anything.
ANTI JOIN (SELECT trace_id FROM _serving GROUP BY trace_id HAVING min(running) < max(running) OR max(prompt_rate) > 0) USING (trace_id)

-- @finding
WITH figures AS (
    SELECT * EXCLUDE (name, step, calls, lost_cost, time_ns, location, phase, bytes, id, at_ns, cut_ns, unblock), sum(lost_cost) AS lost_cost FROM instances GROUP BY ALL
), loading AS (
    -- How much longer than usual the slow steps wait for input.
    SELECT trace_id, sum(least(greatest(waited_ns - quick_ns, 0), time_ns)) AS loading_ns
    FROM instances
    JOIN (SELECT trace_id, step, sum(duration_ns) AS waited_ns, quantile_disc(sum(duration_ns), 0.25) OVER (PARTITION BY trace_id) AS quick_ns
          FROM _input_waits GROUP BY trace_id, step) USING (trace_id, step)
    GROUP BY trace_id
), compiling AS (
    SELECT trace_id, sum(once.time_ns) AS compiling_ns FROM _startup once SEMI JOIN instances USING (trace_id, step) GROUP BY trace_id
), recompiling AS (
    SELECT trace_id, sum(duration_ns) AS recompiling_ns FROM _recompiles SEMI JOIN instances USING (trace_id, step) GROUP BY trace_id
), chores AS (
    SELECT trace_id, sum(chore.time_ns) FILTER (part = 'gc') AS collecting_ns, sum(chore.time_ns) FILTER (part = 'io') AS writing_ns
    FROM _chores chore
    SEMI JOIN instances USING (trace_id, step)
    GROUP BY trace_id
), beside AS (
    SELECT own.trace_id, min(min_percent) AS min_percent, max(max_percent) AS max_percent
    FROM sources own
    JOIN sources other USING (source)
    JOIN _load ON _load.trace_id = other.trace_id
    GROUP BY own.trace_id
)
SELECT trace_id, time_ns, lost_cost / total_cost AS share, false AS recurs, grade(share, $medium, $high) AS severity,
       shape, spikes, steady_steps, period, most_cost / usual_cost AS ratio, is_smoothed AS smoothed, min_percent, max_percent,
       unit, unit IS NULL AS is_timed, as_logged(usual_cost, unit) AS usual_cost,
       as_logged(CASE shape WHEN 'drift' THEN early_cost ELSE least_cost END, unit) AS from_cost,
       as_logged(CASE shape WHEN 'drift' THEN late_cost ELSE most_cost END, unit) AS to_cost,
       CASE WHEN shape = 'drift' THEN CASE WHEN late_cost > early_cost THEN 'slows' ELSE 'speeds' END
            WHEN shape = 'spikes' AND spikes = 1 THEN 'spike' ELSE shape END AS title,
       CASE WHEN max_percent - min_percent >= $swing_percent THEN 'swings' WHEN min_percent >= $busy_percent THEN 'high' END AS gpu_load,
       [gpu_load, CASE WHEN shape = 'drift' AND is_smoothed THEN 'smoothed' WHEN shape <> 'drift' AND period IS NOT NULL THEN 'periodic' END, title] AS advice,
       CASE WHEN loading_ns >= time_ns / 2 THEN 'data-starvation' WHEN recompiling_ns >= time_ns / 2 THEN 'recompile'
            WHEN collecting_ns >= time_ns / 2 THEN 'gc-pause' WHEN writing_ns >= time_ns / 2 THEN 'blocking-io'
            WHEN compiling_ns >= time_ns / 2 THEN 'warmup' END AS caused_by, CASE WHEN caused_by IN ('gc-pause', 'blocking-io') THEN caused_by END AS chore
FROM suspects
JOIN figures USING (trace_id)
LEFT JOIN beside USING (trace_id)
LEFT JOIN loading USING (trace_id)
LEFT JOIN compiling USING (trace_id)
LEFT JOIN recompiling USING (trace_id)
LEFT JOIN chores USING (trace_id)
