-- One-time costs on a timeline: the first compiling, the upload of weights, and the rare calls that take far longer than their like with no GPU work to
-- wait for. Contexts and libraries start up inside whichever call comes first.
-- @materialize if record = 'span'
-- @const least_ns = 2000000: the quickest that a kernel's module loads; below it lie the scheduler's hiccups
-- @const times_usual = 20: beyond what a larger input makes of the same call
-- @const certain_ns = 50e6: no hiccup is this long
-- @const long_kernel_ns = 1e6: shorter work cannot have held up such a call
-- @const rare = 10: one call in so many, or that many in all, may be a first use; more are a habit
WITH suspects AS (
    SELECT trace_id, name, category
    FROM _totals
    WHERE record = 'span' AND side = 'host' AND longest_ns >= $least_ns AND category IN ('runtime', 'op')
      -- A row inside another of its role has none of its own.
      AND coalesce(role, role_of(name, category, NULL), '') NOT IN ('teardown', 'engine-wait', 'data', 'collective', 'region')
), alike AS (
    SELECT trace_id, id, name, category, role, thread, phase, step, frame_id, start_ns, device_ns, waits_on_id,
           -- What is traced inside a runtime call is the driver's, and part of its cost.
           CASE WHEN category = 'runtime' THEN duration_ns ELSE self_ns END AS self_ns
    FROM events
    SEMI JOIN suspects USING (trace_id, name, category)
    ANTI JOIN _recompiles USING (trace_id, id)
    WHERE record = 'span' AND side = 'host' AND events.self_ns IS NOT NULL
), norms AS (
    SELECT trace_id, name, count(*) AS calls, quantile_disc(self_ns, 0.5) AS usual_ns, min(start_ns) AS first_ns,
           max(self_ns, 2)[2] AS second_ns
    FROM alike
    GROUP BY ALL
), slow AS (
    SELECT alike.*, calls, second_ns, first_ns, uses_gpu, has_device_work, damaged, first_step,
           -- A call counts only from the moment when the work that it may have waited for had finished.
           least(self_ns, alike.start_ns + self_ns - greatest(awaited.end_ns, CASE WHEN alike.category = 'runtime' THEN running.end_ns END, 0)) AS time_ns,
           count(*) OVER (PARTITION BY alike.trace_id, name) AS slow_calls
    FROM (SELECT * FROM alike WHERE self_ns >= $least_ns) alike
    JOIN norms USING (trace_id, name)
    JOIN (SELECT trace_id, uses_gpu, has_device_work, damaged FROM _facts) USING (trace_id)
    LEFT JOIN (SELECT trace_id, min(step) AS first_step FROM _step_times GROUP BY ALL) USING (trace_id)
    LEFT JOIN _work awaited ON awaited.trace_id = alike.trace_id AND awaited.id = waits_on_id
    ASOF LEFT JOIN (SELECT trace_id, start_ns, greatest(end_ns, busy_until_ns) AS end_ns FROM _work) running
        ON running.trace_id = alike.trace_id AND running.start_ns <= alike.start_ns
    WHERE time_ns >= $least_ns AND (time_ns // $times_usual >= usual_ns OR calls <= 2 AND alike.category = 'runtime')
), once AS (
    SELECT slow.trace_id, id, name, thread, phase, step, frame_id, slow.start_ns + self_ns - time_ns AS start_ns, time_ns,
           CASE WHEN category = 'op' THEN thread END AS op_thread
    FROM slow
    ASOF LEFT JOIN (SELECT trace_id, duration_ns, end_ns FROM _work WHERE duration_ns >= $long_kernel_ns) long
        ON long.trace_id = slow.trace_id AND long.end_ns <= slow.start_ns + self_ns
    -- A call that returns as the GPU ends work about as long was held up by that, whichever of them began first.
    WHERE NOT coalesce(long.duration_ns >= $most * time_ns AND slow.start_ns + self_ns - long.end_ns <= time_ns / 10, false)
      AND (step IS NULL OR step = first_step) AND slow_calls <= greatest($rare, calls / $rare) AND CASE
        -- Without all the GPU's rows, a long wait may be just that.
        WHEN category = 'runtime' THEN has_device_work AND NOT damaged OR coalesce(role, '') NOT IN ('sync', 'device-sync', 'copy', 'async-copy', 'free')
        -- An op that launches kernels has no computing of its own to do.
        WHEN device_ns > 0 AND has_device_work THEN true
        ELSE slow.start_ns = first_ns AND calls >= 5 AND self_ns >= 10 * second_ns
    END
    -- Without a slow first call, launch or allocation, the run is warm, and the rest are hiccups.
    QUALIFY bool_or(slow.start_ns = first_ns OR role IN ('launch', 'graph-launch', 'alloc', 'free') OR time_ns >= $certain_ns) OVER (PARTITION BY slow.trace_id)
), compiles AS (
    SELECT trace_id, id, name, phase, step, frame_id, start_ns, duration_ns AS time_ns
    FROM events
    ANTI JOIN _recompiles USING (trace_id, id)
    WHERE role = 'compile' AND record = 'span' AND self_ns IS NOT NULL
), first_batches AS (
    -- Loader workers start up while the first batch is awaited.
    SELECT trace_id, id, name, 'data' AS phase, step, frame_id, start_ns, duration_ns - usual_ns AS time_ns
    FROM _fetches
    WHERE is_cold
), uploads AS (
    SELECT DISTINCT call.trace_id, call.id, 'upload of weights' AS name, call.phase, call.step, upload.frame_id, call.start_ns, call.duration_ns AS time_ns
    FROM _weight_uploads upload
    JOIN _calls call ON call.trace_id = upload.trace_id AND call.id = launch_id
    ANTI JOIN once ON once.trace_id = call.trace_id AND once.id = call.id
), together AS (
    -- An op's own time lies around the calls that it makes, so it does not cover them.
    SELECT *, max({end_ns: start_ns + time_ns, id: id, op_thread: op_thread}) OVER earlier AS latest,
           CASE WHEN latest['op_thread'] = thread AND latest['end_ns'] > start_ns THEN latest['id'] END AS around_id,
           CASE WHEN around_id IS NULL THEN latest['end_ns'] END AS until_ns
    FROM (FROM once UNION ALL BY NAME FROM compiles UNION ALL BY NAME FROM first_batches UNION ALL BY NAME FROM uploads)
    WINDOW earlier AS (PARTITION BY trace_id ORDER BY start_ns, time_ns DESC, id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
-- Threads start up side by side, so each moment goes to the first.
SELECT together.trace_id, together.id, name, phase, step, location,
       greatest(start_ns, until_ns) AS start_ns, beyond(start_ns, start_ns + time_ns, until_ns) AS time_ns,
       beyond(start_ns, start_ns + together.time_ns, until_ns) + coalesce(within_ns, 0) AS cut_ns
FROM together
LEFT JOIN (SELECT trace_id, around_id AS id, sum(time_ns)::BIGINT AS within_ns FROM together GROUP BY ALL) USING (trace_id, id)
LEFT JOIN _frames frame ON frame.trace_id = together.trace_id AND frame.id = frame_id
WHERE until_ns IS NULL OR together.start_ns + together.time_ns > until_ns
