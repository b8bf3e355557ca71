-- Steps wait for the input pipeline.
--
-- A slow first batch is the workers starting, and is left out. Replay takes out the other fetches, so loading that the
-- GPU's queue already hides does not count.
-- @evidence input_waits
-- @needs data_loading
-- @explains gpu-idle
-- @gains 0.75 to 1.1: workers compete with the loop for cores, or hand over for next to nothing
-- @threshold medium = 0.15: the share of the time lost to input that asks for action
-- @threshold high = 0.30: the share that makes it urgent
-- @const hand_over_ns = 300e3: what the loop needs to take a ready batch from a worker's queue
CREATE MACRO loader_workers() AS TABLE
-- With Python stacks a fetch is named `__next__`, so what tells is the loader's label, or the functions under it.
-- Keras wraps a PyDataset in a DataLoader that has no workers and cannot be given any.
SELECT trace_id, bool_or(is_py_dataset(name)) AS is_py_dataset,
       arg_max(regexp_matches(name, 'MultiProcessing|_get_data$|enqueuer'), (is_py_dataset(name), duration_ns)) AS has_workers
FROM _totals
WHERE regexp_matches(name, '(SingleProcess|MultiProcessing)DataLoaderIter') OR is_py_dataset(name)
   OR category = 'python' AND regexp_matches(name, '(^|\.)((_try)?_get_data|fetch)$')
      AND trace_id IN (SELECT trace_id FROM _input_waits WHERE ends_with(name, '__next__'))
GROUP BY trace_id;

CREATE MACRO data_advice(has_workers, is_py_dataset, framework) AS CASE
    WHEN is_py_dataset THEN CASE WHEN NOT has_workers THEN 'py_dataset' ELSE 'py_dataset_workers' END
    WHEN NOT has_workers THEN 'no_workers'
    WHEN has_workers THEN 'workers'
    ELSE framework END;

-- @only_if
has_loading OR is_log

-- @instances timeline
SELECT trace_id, id, CASE name WHEN '__next__' THEN 'DataLoader.__next__' ELSE name END AS name, location, 'data' AS phase, 1 AS calls,
       CASE WHEN is_cold THEN usual_ns ELSE duration_ns END AS time_ns, time_ns - least($hand_over_ns, time_ns) AS cut_ns
FROM _fetches

-- @finding timeline
SELECT trace_id, time_ns, time_ns / wall_ns AS share,
       -- One batch may be just the workers starting. Keras records a later batch than the first.
       CASE WHEN calls = 1 AND framework IS DISTINCT FROM 'tensorflow' AND trace_id NOT IN (SELECT trace_id FROM _facts WHERE has_steps) THEN 'low'
            ELSE grade(coalesce(saving_ns, time_ns) / steady_ns, $medium, $high) END AS severity,
       time_ns / calls AS batch_ns, CASE WHEN loading_code <> location THEN loading_code END AS dataset_code,
       data_advice(has_workers, is_py_dataset, framework) AS advice
FROM suspects
JOIN _window USING (trace_id)
LEFT JOIN (SELECT trace_id, arg_max(location, time_ns) AS loading_code FROM _tree_budget WHERE part = 'data' GROUP BY ALL) USING (trace_id)
LEFT JOIN loader_workers() USING (trace_id)
WHERE coalesce(saving_ns, time_ns) >= $medium / 3 * steady_ns

-- @instances summary stacks
SELECT trace_id, name, location, 'data' AS phase, calls, duration_ns AS time_ns
FROM _input_waits
WHERE record IN ('aggregate', 'stack') AND step IS NULL

-- @finding summary stacks
WITH waiting AS (
    -- Workers and helper threads are not part of the run that waits.
    SELECT trace_id, sum(self_ns) AS threads_ns
    FROM _totals
    SEMI JOIN _input_waits USING (trace_id, thread)
    WHERE record = 'stack'
    GROUP BY trace_id
), judged AS (
    SELECT suspects.*, coalesce(run_ns, threads_ns, load.clock_ns, suspects.wall_ns, suspects.host_ns) AS clock_ns,
           least(time_ns, slack_ns) AS bound_ns, load.lists_single_events, threads_ns, run_ns
    FROM suspects
    LEFT JOIN _summary_load load USING (trace_id)
    JOIN (SELECT trace_id, run_ns FROM _stated) USING (trace_id)
    LEFT JOIN waiting USING (trace_id)
)
SELECT trace_id, time_ns, at_most(time_ns / coalesce(run_ns, threads_ns, host_ns, clock_ns), 1) AS share, 'inferred' AS evidence,
       -- One batch may be just the workers starting.
       CASE WHEN calls = 1 AND has_workers IS NOT FALSE THEN 'low' ELSE grade(bound_ns / clock_ns, $medium, $high) END AS severity,
       bound_ns AS saving_high_ns, at_most(time_ns / clock_ns, 1) AS run_share, at_most(bound_ns / clock_ns, 1) AS bound_share, time_ns / calls AS batch_ns,
       CASE WHEN lists_single_events THEN 'single_events' END AS title, title AS explanation,
       data_advice(has_workers, is_py_dataset, framework) AS advice
FROM judged
LEFT JOIN loader_workers() USING (trace_id)
WHERE bound_ns >= $medium / 3 * clock_ns

-- @instances log
-- Where a line is printed every nth step, the means of its meters also cover the steps in between.
SELECT trace_id, load.name, 'data' AS phase, 1 AS calls, coalesce(interval_data_ns, duration_ns) AS time_ns, duration_ns AS shown_ns,
       coalesce(interval_ns, wall_ns) AS logged_ns, interval_ns IS NOT NULL AS by_meters
FROM _input_waits load
JOIN (FROM _logged_steps LEFT JOIN _logged_intervals USING (trace_id, id)) USING (trace_id, step)
SEMI JOIN (SELECT trace_id, step FROM _log_pace WHERE NOT is_warming) USING (trace_id, step)

-- @finding log
SELECT trace_id, time_ns, at_most(time_ns / nullif(logged_ns, 0), 1) AS share, grade(share, $medium, $high) AS severity,
       logged_ns, longest_ns, CASE WHEN by_meters THEN 'meters' END AS explanation, framework AS advice
FROM suspects
JOIN (SELECT trace_id, sum(logged_ns) AS logged_ns, max(shown_ns) AS longest_ns, bool_or(by_meters) AS by_meters FROM instances GROUP BY trace_id) USING (trace_id)
WHERE share >= $medium / 3
