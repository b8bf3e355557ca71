-- The user's functions and labels, each with all the time under it that the run waits for.
-- @materialize if record IN ('span', 'stack')
WITH totals AS (
    SELECT trace_id, function, sum(time_ns)::BIGINT AS total_ns
    FROM (SELECT trace_id, branch, sum(time_ns) AS time_ns FROM _leaves GROUP BY ALL)
    JOIN _callers USING (trace_id, branch)
    WHERE is_own
    GROUP BY trace_id, function
)
SELECT totals.*, first.name, first.category, location, nullif(counts.calls, 0) AS calls
FROM totals
JOIN (SELECT trace_id, path[-1] AS function, sum(calls)::BIGINT AS calls FROM _branches GROUP BY ALL) counts USING (trace_id, function)
JOIN _branches first ON first.trace_id = totals.trace_id AND first.branch = function
LEFT JOIN _frames frame ON frame.trace_id = totals.trace_id AND frame.id = first.frame_id
