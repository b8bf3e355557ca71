-- The rows of `_host_time` that are not the model's necessary work, and have no part of the budget that says what they are.
-- `kind` is `python`, `wait`, `cpu` (ops on the CPU beside a GPU), `ops` (outside the model), or `overhead`: tiny ops
-- and the Python around them, which count outside the model, in a loop, or where they are nearly all that it does.
-- @materialize if record IN ('span', 'stack')
-- @const own_work_ns = 200e3: a call; a function that only calls a framework's ops needs less for itself
-- @const loop_ops = 100: so many tiny ops in one call of one function are a loop
-- @const many_ops = 1000: without stacks, so many tiny ops are a loop if there are
-- @const for_each_layer = 20: of them for each matrix product or convolution; a model has about five
-- @const between_ops_ns = 15e3: what Python and the profiler need to get from one op to the next
-- @const only_overhead = 0.75: of a run on a CPU; a small model under the profiler has up to two thirds
WITH own_code AS (
    SELECT trace_id, location, sum(calls) AS function_calls FROM _branches JOIN (SELECT trace_id, id AS frame_id, location FROM _frames) USING (trace_id, frame_id) GROUP BY ALL
), placed AS (
    SELECT leaf.*, has_python, has_ops, uses_gpu, is_eager, caller_file,
           part = 'python' OR is_small AND is_necessary(part) AS is_overhead,
           bool_or(branch_phase = 'forward' AND has_python) OVER trace AS has_modules,
           bool_or(part = 'model') OVER trace AS has_model,
           sum(op_calls) FILTER (is_small AND coalesce(leaf.phase, '') NOT IN ('backward', 'optimizer'))
               OVER (PARTITION BY leaf.trace_id, location) AS small_ops,
           small_ops >= coalesce($loop_ops * function_calls, greatest($many_ops, $for_each_layer * sum(op_calls) FILTER (is_matrix_work(part)) OVER trace)) AS loops,
           sum(time_ns) FILTER (is_overhead) OVER trace >= $only_overhead * sum(time_ns) OVER trace AND sum(op_calls) OVER trace >= $loop_ops AS is_all_overhead,
           -- Without stacks, the Python around each op is in its label's own time.
           greatest(1 - $between_ops_ns * sum(op_calls) OVER label / sum(time_ns) FILTER (part IN ('python', 'host')) OVER label, 0) AS beyond_ops
    FROM _host_time leaf
    JOIN (SELECT trace_id, has_python, has_ops, uses_gpu, framework IN ('pytorch', 'jax') AS is_eager FROM _facts) USING (trace_id)
    LEFT JOIN (SELECT trace_id, id AS frame_id, location FROM _frames) USING (trace_id, frame_id)
    LEFT JOIN (SELECT trace_id, branch, path[-2] AS caller FROM _branches) USING (trace_id, branch)
    LEFT JOIN (SELECT trace_id, branch AS caller, file AS caller_file FROM _branches) USING (trace_id, caller)
    LEFT JOIN own_code USING (trace_id, location)
    WINDOW trace AS (PARTITION BY leaf.trace_id), label AS (PARTITION BY leaf.trace_id, branch)
), sorted AS (
    SELECT *, CASE
        WHEN NOT has_ops AND NOT uses_gpu AND has_python THEN CASE WHEN has_model THEN
            CASE WHEN part IN ('python', 'wait') THEN part WHEN part = 'other' AND has_modules AND phase IS NULL AND NOT coalesce(is_model_file(caller_file), false) THEN 'ops' END END
        WHEN uses_gpu AND category IS NULL THEN NULL
        WHEN part = 'cpu' THEN CASE WHEN is_computing(name) THEN 'cpu' END
        WHEN part = 'wait' THEN CASE WHEN phase IS NULL OR contains(name, 'sleep') THEN 'wait' END
        WHEN NOT (part IN ('python', 'host') OR is_necessary(part) AND NOT uses_gpu) THEN NULL
        WHEN part IN ('python', 'host') AND NOT has_python AND phase IS DISTINCT FROM 'optimizer' AND (is_aside_label(name) OR has_ops AND is_eager AND beyond_ops > 0.5
             AND (NOT uses_gpu OR category = 'annotation' AND NOT is_model_label(name) AND NOT is_framework_label(name))) THEN 'python'
        WHEN part = 'python' AND has_python AND time_ns >= $own_work_ns * calls AND category IN ('python', 'native') AND NOT is_hand_over(name)
             AND NOT coalesce(loops AND time_ns < 4 * $between_ops_ns * small_ops, false)
             AND (phase IS NULL OR NOT coalesce(is_model_file(file), op IS NOT NULL)) THEN 'python'
        WHEN is_overhead THEN CASE WHEN has_python AND branch_phase IS NULL AND phase IS DISTINCT FROM 'optimizer' AND (has_modules OR loops OR op IS NULL AND NOT uses_gpu)
                                     OR NOT uses_gpu AND has_ops AND is_eager AND (loops OR is_all_overhead) THEN 'overhead' END
        WHEN has_modules AND phase IS NULL AND NOT is_matrix_work(part) THEN 'ops' END AS kind
    FROM placed
)
SELECT trace_id, kind, branch, frame_id, name, category, op, op_calls, loops OR is_all_overhead AND kind = 'overhead' AS loops,
       CASE WHEN kind = 'python' AND NOT has_python THEN time_ns * beyond_ops ELSE time_ns END::BIGINT AS time_ns
FROM sorted
WHERE kind IS NOT NULL
