-- The gaps in which the GPU waited for the host, each with its cause and culprit.
-- @materialize if record = 'span' AND category IN ('kernel', 'memcpy', 'memset')
-- @const longest_op_ns = 3e6: an op that ends in a launch takes no longer, so a longer gap is something else's
-- @const between_launches_ns = 50e3: the most that a framework needs to get from one launch to the next
WITH by_cause AS (
    SELECT trace_id, device, start_ns, cause, any_value(gap_ns) AS gap_ns,
           CASE WHEN cause = 'host' THEN max(overlap_ns) ELSE sum(overlap_ns) END AS overlap_ns,
           -- Of the spans that fill half of the gap, the shortest says most; failing those, the longest.
           arg_max({name: name, phase: phase, frame_id: frame_id},
                   (least(overlap_ns, gap_ns // 2), -duration_ns, id)) AS span
    FROM _gap_activity
    GROUP BY trace_id, device, start_ns, cause
), activity AS (
    SELECT by_cause.trace_id, device, start_ns, cause, span.name AS name, span.phase AS phase, location
    FROM by_cause
    LEFT JOIN _frames frame ON frame.trace_id = by_cause.trace_id AND frame.id = span.frame_id
    WHERE overlap_ns >= gap_ns / 3
    QUALIFY row_number() OVER (PARTITION BY by_cause.trace_id, device, start_ns ORDER BY cause = 'host', overlap_ns DESC, cause) = 1
), drains AS (
    -- The waits that emptied the GPU: they return while it is idle.
    SELECT gap.trace_id, gap.device, gap.start_ns, sum(wait.duration_ns) AS blocked_ns,
           arg_max({name: wait.culprit, location: wait.location, phase: wait.phase}, (wait.duration_ns, wait.id)) AS wait
    FROM (SELECT * FROM _waits WHERE role <> 'free' AND NOT is_closing) wait
    ASOF JOIN _host_gaps gap
        ON gap.trace_id = wait.trace_id AND gap.device = wait.device AND gap.start_ns <= greatest(wait.end_ns, awaited_end_ns)
    WHERE wait.end_ns <= gap.end_ns
    GROUP BY ALL
), judged AS (
    SELECT gap.*, activity.name AS activity_name, activity.location AS activity_location, activity.phase AS activity_phase, wait,
           CASE WHEN was_queued THEN 'device'
                WHEN activity.cause <> 'host' THEN activity.cause
                WHEN gap.phase = 'data' THEN 'data'
                -- Had it not been blocked, the host would have done a good part of that work in advance.
                WHEN blocked_ns >= gap.duration_ns / 4 THEN 'sync'
                -- A brief gap, or mostly the launch itself.
                WHEN launch_id IS NOT NULL AND (gap.duration_ns <= $between_launches_ns OR issued_ns - call_start_ns >= gap.duration_ns / 2) THEN 'launch'
                ELSE 'host' END AS cause
    FROM _host_gaps gap
    LEFT JOIN activity USING (trace_id, device, start_ns)
    LEFT JOIN drains USING (trace_id, device, start_ns)
)
SELECT trace_id, device, start_ns, duration_ns, is_edge, next_id, next_ns, launch_id, issued_ns, step, cause,
       CASE WHEN cause = 'sync' THEN wait.name
            WHEN cause = 'device' THEN '(work already queued)'
            -- A compiled graph is too much to blame, and the call that came late is part of it.
            WHEN cause = 'host' AND is_compiled_code(activity_name) AND culprit IS NOT NULL THEN culprit
            WHEN cause <> 'launch' AND activity_name IS NOT NULL THEN activity_name
            WHEN cause <> 'host' OR duration_ns <= $longest_op_ns THEN culprit
       END AS known_culprit,
       coalesce(known_culprit, '(untraced host work)') AS culprit, known_culprit IS NULL AS is_untraced,
       CASE WHEN cause = 'sync' THEN wait.location WHEN cause <> 'device' THEN coalesce(activity_location, location) END AS location,
       CASE WHEN cause = 'sync' THEN wait.phase WHEN activity_name IS NOT NULL THEN activity_phase ELSE phase END AS phase
FROM judged
