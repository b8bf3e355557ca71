-- Compiling in a Python profile that counts calls, where there are too many of them for a start.
-- @materialize if record IN ('aggregate', 'stack') AND role = 'compile'
SELECT trace_id, name, place(file, min(line), NULL, NULL) AS location, sum(calls) AS calls, sum(duration_ns)::BIGINT AS time_ns
FROM events
SEMI JOIN (SELECT trace_id FROM _facts WHERE is_stacks AND NOT is_timeline) USING (trace_id)
WHERE role = 'compile' AND self_ns IS NOT NULL
GROUP BY trace_id, name, file
QUALIFY max(sum(calls)) OVER (PARTITION BY trace_id) >= $many_compiles
