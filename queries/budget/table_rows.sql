-- The host's rows of a table or a flat Python profile, each with its part of the budget and the total that it is of.
-- @materialize if record = 'aggregate' AND rows_in_steps < row_count
-- @const waiting_op_ns = 1e6: an op that takes so long by itself, and about as long on the GPU, has waited for its kernels
WITH tables AS (
    SELECT trace_id, framework, has_python, time_basis, uses_gpu AND ops_ns IS NULL AS uses_gpu, is_stacks, copy_ns, has_device_time,
           coalesce(ops_ns, host_ns, run_ns, wall_ns) AS stated_ns, ops_ns IS NOT NULL AS has_one_total
    FROM _facts
    JOIN (SELECT trace_id, ops_ns, run_ns FROM _stated) USING (trace_id)
    ANTI JOIN _leaves USING (trace_id)
    WHERE is_summary
)
SELECT own.trace_id, id, own.name, own.category, role, own.phase, own.calls, self_ns, file, is_stacks, frame_id IS NOT NULL AS is_own,
       CASE WHEN is_stacks AND own.category = 'python' THEN place(file, line, NULL, NULL) WHEN frame_id IS NOT NULL THEN file || ':' || line END AS location,
       greatest(stated_ns, CASE WHEN stated_ns IS NULL THEN max(duration_ns) OVER trace END, sum(self_ns) OVER trace)::BIGINT AS total_ns,
       at_most(coalesce(duration_ns, self_ns), total_ns) AS inclusive_ns,
       -- A table of labels cannot tell a label from an op.
       own.category IN ('annotation', 'step') OR count(self_ns) OVER trace = 0 AND class IS NULL AND framework IS DISTINCT FROM 'pytorch' AS is_label,
       -- A call that copies for much longer than the GPU does has waited for its other work.
       coalesce(CASE WHEN uses_gpu AND role IN ('copy', 'async-copy', 'move') AND copy_ns BETWEEN 1 AND inclusive_ns / 4 THEN 'sync' END,
                part_of(own.category, role, role, own.phase), CASE
           WHEN direction IS NOT NULL THEN 'copy'
           WHEN own.category IN ('python', 'native') THEN python_part(own.name, own.category, file, time_basis <> 'measured', self_ns / nullif(own.calls, 0))
           WHEN uses_gpu AND role = 'region' THEN 'launch'
           WHEN is_label AND is_alloc_label(own.name) THEN 'alloc'
           WHEN is_label AND self_ns IS NULL AND is_model_label(own.name) THEN 'model'
           WHEN is_label AND own.phase = 'optimizer' AND NOT uses_gpu THEN 'optimizer'
           WHEN is_label THEN plain_part(framework, has_python)
           WHEN uses_gpu AND role = 'readback' THEN 'sync'
           WHEN uses_gpu AND role = 'move' THEN 'copy'
           WHEN uses_gpu AND self_ns >= $waiting_op_ns * own.calls AND device_ns >= self_ns / 2 THEN 'sync'
           WHEN uses_gpu THEN CASE WHEN device_ns > 0 OR NOT has_device_time OR inclusive_ns < $slow_launch_ns * own.calls OR role IS NOT NULL THEN 'launch' ELSE 'cpu' END
           ELSE coalesce(class, 'other') END) AS part
FROM (FROM events WHERE record = 'aggregate' AND step IS NULL) own
JOIN tables USING (trace_id)
LEFT JOIN _name_classes USING (trace_id, category, name)
WHERE side = 'host' OR has_one_total
WINDOW trace AS (PARTITION BY own.trace_id)
