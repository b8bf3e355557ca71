-- One-time costs in a Python profile: imports, creating a context, and compiling that does not recur. Where no model
-- runs, moving it to the GPU and building objects are start-up too, since there is no loop that they could be part of.
-- @materialize if record IN ('aggregate', 'stack')
-- @const slow_upload_ns = 5e6: a mean; a tensor moves in less, unless the context is created meanwhile
-- @const longest_start_ns = 60e9: no context takes longer
-- @const most_tensors = 1000: a model has fewer, so more uploads are a loop's
-- @const idle_model = 0.02: of the time; building a model calls the framework too
WITH calls AS (
    SELECT trace_id, name, role, category, file, place(file, min(line), NULL, NULL) AS location, sum(calls) AS calls, sum(self_ns) AS self_ns,
           -- Neither a table nor a profile of calls and their callers shows which import lies inside another.
           sum(duration_ns) AS time_ns, bool_and(record = 'stack' AND calls IS NULL) AS is_apart
    FROM events
    SEMI JOIN (SELECT trace_id FROM _facts WHERE is_stacks AND NOT is_timeline) USING (trace_id)
    WHERE self_ns IS NOT NULL
    GROUP BY trace_id, name, role, category, file
), models AS (
    SELECT trace_id, coalesce(max(time_ns) FILTER (is_model_call(name) AND NOT is_upload(name) AND NOT is_gpu_start(name)), 0) < $idle_model * max(time_ns)
                     AND count(*) >= 3 AND bool_or(is_upload(name) AND calls < $most_tensors OR is_gpu_start(name)) AS is_set_up
    FROM calls
    GROUP BY trace_id
), once AS (
    SELECT *, CASE WHEN role IN ('import', 'compile') THEN role
                   WHEN is_gpu_start(name) OR is_set_up AND is_upload(name) AND time_ns BETWEEN $slow_upload_ns * calls AND $longest_start_ns THEN 'context'
                   WHEN is_set_up AND calls = 1 AND ends_with(name, '__init__') THEN 'set_up' END AS kind
    FROM calls
    JOIN models USING (trace_id)
    WHERE role IS DISTINCT FROM 'compile' OR trace_id NOT IN (SELECT trace_id FROM _python_recompiles)
)
SELECT trace_id, name, location, calls, time_ns::BIGINT AS time_ns, kind
FROM once
WHERE kind IS NOT NULL
QUALIFY is_apart AND role IS NOT NULL OR row_number() OVER (PARTITION BY trace_id, kind ORDER BY time_ns DESC, name) = 1
