-- Each step's wall time: from the completion of the step before to its own, the device work that it launched included.
-- @materialize if record = 'span' AND category = 'step'
-- @const queued_ns = 1e6: an idle GPU starts its work within microseconds
WITH marks AS (
    SELECT trace_id, id, coalesce(process, '') AS process, rank, step, start_ns, duration_ns,
           is_serving_step(name) OR is_serving_function(name) AS is_served
    FROM events
    WHERE record = 'span' AND category = 'step'
), launched AS (
    SELECT trace_id, coalesce(process, '') AS process, step, max(end_ns) AS last_ns,
           sum(beyond(start_ns, end_ns, busy_until_ns))::BIGINT AS device_ns, count(*) FILTER (category = 'kernel') AS kernels
    FROM _work
    WHERE step IS NOT NULL
    GROUP BY ALL
), backlog AS (
    -- Work from before the first step may still be running when that step begins.
    SELECT trace_id, coalesce(process, '') AS process, max(end_ns) FILTER (coalesce(step < first_step, end_ns <= first_ns)) AS backlog_ns
    FROM _work
    JOIN (SELECT trace_id, device, stream, min(start_ns) AS first_ns FROM _work WHERE step IS NOT NULL GROUP BY ALL) USING (trace_id, device, stream)
    JOIN (SELECT trace_id, min(step) AS first_step FROM marks GROUP BY ALL) USING (trace_id)
    GROUP BY ALL
), unseen AS (
    -- A server's host runs a step ahead, so its first work may be queued behind a step that the file does not hold.
    SELECT first.trace_id, coalesce(first.process, '') AS process, first.start_ns AS unseen_ns
    FROM (
        SELECT * FROM _work
        SEMI JOIN (SELECT trace_id FROM marks WHERE is_served) USING (trace_id)
        QUALIFY sum(duration_ns) OVER (PARTITION BY trace_id, device ORDER BY start_ns, id ROWS UNBOUNDED PRECEDING) - duration_ns < $queued_ns
    ) first
    JOIN _calls call ON call.trace_id = first.trace_id AND call.id = launch_id
    WHERE first.start_ns - greatest(call.start_ns, busy_until_ns) > $queued_ns
    QUALIFY row_number() OVER (PARTITION BY first.trace_id, first.process ORDER BY first.start_ns) = 1
), completions AS (
    SELECT *, max(greatest(start_ns + duration_ns, last_ns)) OVER (PARTITION BY trace_id, process ORDER BY start_ns) AS end_ns
    FROM marks
    LEFT JOIN launched USING (trace_id, process, step)
    LEFT JOIN backlog USING (trace_id, process)
    LEFT JOIN unseen USING (trace_id, process)
    JOIN (SELECT trace_id, begin_ns FROM _facts) USING (trace_id)
)
SELECT trace_id, id, process, rank, step, start_ns,
       end_ns - coalesce(lag(end_ns) OVER (PARTITION BY trace_id, process ORDER BY start_ns),
                         greatest(start_ns, begin_ns, CASE WHEN backlog_ns < end_ns THEN backlog_ns END, CASE WHEN unseen_ns < end_ns THEN unseen_ns END)) AS wall_ns,
       duration_ns AS host_ns, device_ns, kernels, kind, requests, tokens,
       -- A prefill takes as long as its prompts are, so only a server's steps of decoding can be held against each other.
       coalesce(kind = 'decode', NOT is_served) AS is_comparable
FROM completions
LEFT JOIN _serving_steps USING (trace_id, process, step)
