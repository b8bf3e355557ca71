-- The functions of the user's own code, each with all that it calls and launches. The device time of the backward pass
-- counts for the function of its forward op, and a recursive call counts once.
-- @const deepest = 100000: calls; only a damaged file has more within each other
WITH RECURSIVE own AS MATERIALIZED (
    SELECT frame.trace_id, frame.id, frame.name, frame.file || coalesce(':' || frame.line, '') AS location,
           frame.calls, frame.duration_ns, parent.frame_id AS caller_id
    FROM events frame
    LEFT JOIN events parent ON parent.trace_id = frame.trace_id AND parent.id = frame.parent_id
    WHERE frame.frame_id = frame.id AND frame.category = 'python' AND frame.self_ns IS NOT NULL
), launched AS MATERIALIZED (
    SELECT trace_id, frame_id AS id, sum(duration_ns) AS device_ns
    FROM events
    WHERE category IN ('kernel', 'memcpy', 'memset') AND launch_id IS NOT NULL
    GROUP BY ALL
), stacks AS (
    -- Every call is on the stack of an innermost one, so a stack for each call would be needless.
    SELECT trace_id, id, id AS within_id, 0 AS height
    FROM (SELECT trace_id, id FROM own ANTI JOIN (SELECT trace_id, caller_id AS id FROM own) USING (trace_id, id)
          UNION SELECT trace_id, id FROM launched)
    UNION ALL
    SELECT stacks.trace_id, stacks.id, caller_id, height + 1
    FROM stacks
    JOIN own ON own.trace_id = stacks.trace_id AND own.id = within_id
    WHERE caller_id IS NOT NULL AND height < $deepest
), inclusive AS (
    SELECT trace_id, within_id AS id, sum(device_ns) AS device_ns FROM stacks JOIN launched USING (trace_id, id) GROUP BY ALL
), repeats AS (
    SELECT DISTINCT own.trace_id, own.id, true AS is_recursive
    FROM stacks
    JOIN own ON own.trace_id = stacks.trace_id AND own.id = within_id
    QUALIFY height < max(height) OVER (PARTITION BY stacks.trace_id, stacks.id, name, location)
)
SELECT trace_id,
       name,                        -- the function
       location,                    -- its file and line
       sum(calls)::BIGINT AS calls, -- how often it ran; NULL in a sampled profile
       (sum(duration_ns) FILTER (is_recursive IS NULL))::BIGINT AS host_ns,  -- the host's time in it
       (sum(device_ns) FILTER (is_recursive IS NULL))::BIGINT   AS device_ns -- the device time that it launched
FROM own
LEFT JOIN inclusive USING (trace_id, id)
LEFT JOIN repeats USING (trace_id, id)
GROUP BY trace_id, name, location
ORDER BY trace_id, host_ns DESC, name, location
