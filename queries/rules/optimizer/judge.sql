-- The optimizer's step is a large part of the step, and is not fused.
--
-- Replay keeps as much of it as a fused kernel has to read and write. What a closure runs inside the step is not the
-- optimizer's, and an optimizer that multiplies matrices or has kernels of its own does not count.
-- @evidence top
-- @explains launch-bound, gpu-idle
-- @gains 0.7 to 1.3: the gain depends on the tensors' sizes
-- @threshold medium = 0.15: the share of the run, start-up aside, that there must be to gain
-- @threshold high = 0.3: the share that makes it urgent
-- @const adam_kept = 0.35: Adam's ops pass over a tensor 20 times, and its fused kernel 7 times
-- @const other_kept = 0.6: SGD with momentum does 8 times, against 5
CREATE MACRO optimizer_of(mark) AS regexp_extract(mark, '#(\w+)', 1);
CREATE MACRO kept_part(mark) AS CASE WHEN regexp_matches(mark, '(?i)adam|lamb|rmsprop|adadelta|ranger') THEN $adam_kept ELSE $other_kept END;
CREATE MACRO is_fused(name) AS regexp_matches(name, '(?i)fused_?(adam|sgd|adagrad|lamb)|FusedOptimizer|(Adam|LAMB\w*|SGD)Functor|CPUAdam|[48]bit|kOptimizer');
CREATE MACRO remedy(mark, is_foreach, uses_gpu) AS CASE
    WHEN optimizer_of(mark) IN ('Adam', 'AdamW', 'SGD') OR optimizer_of(mark) = 'Adagrad' AND NOT uses_gpu THEN 'fused'
    WHEN optimizer_of(mark) IN ('Adagrad', 'Adadelta', 'Adamax', 'ASGD', 'NAdam', 'RAdam', 'RMSprop', 'Rprop') AND uses_gpu AND NOT is_foreach THEN 'foreach'
END;

-- @unchecked
CASE WHEN NOT has_ops THEN 'other_kind' END

-- @only_if
trace_id IN (SELECT trace_id FROM _totals WHERE name LIKE 'Optimizer.step#%' AND side = 'host' AND NOT regexp_matches(name, 'LBFGS|Sparse')
             AND greatest(duration_ns, device_ns) >= $medium / 2 * (SELECT any_value(clock_ns) FROM _facts own WHERE own.trace_id = _totals.trace_id) / 2)

-- @instances timeline
WITH marks AS MATERIALIZED (
    SELECT trace_id, id, coalesce(process, '') AS process, thread, name AS mark, frame_id, start_ns, start_ns + duration_ns AS end_ns
    FROM events
    WHERE record = 'span' AND side = 'host' AND category = 'annotation' AND name LIKE 'Optimizer.step#%'
    -- A wrapper's step calls that of the optimizer inside it.
    QUALIFY NOT coalesce(lead(start_ns) OVER (PARTITION BY trace_id, process, thread ORDER BY start_ns, id) < end_ns, false)
), inside AS MATERIALIZED (
    SELECT marks.trace_id, marks.id, op.id AS op_id, op.name, op.class, op.phase, op.start_ns, op.duration_ns, op.device_ns
    FROM (SELECT * FROM events JOIN _name_classes USING (trace_id, category, name) WHERE op_id = id AND phase IN ('optimizer', 'backward')) op
    ASOF JOIN marks ON marks.trace_id = op.trace_id AND marks.process = coalesce(op.process, '') AND marks.start_ns <= op.start_ns
    WHERE op.start_ns < end_ns
), closures AS (
    SELECT trace_id, id, max(start_ns + duration_ns) AS closure_end_ns FROM inside WHERE phase = 'backward' GROUP BY ALL
), own AS MATERIALIZED (
    SELECT * FROM inside LEFT JOIN closures USING (trace_id, id) WHERE start_ns >= coalesce(closure_end_ns, 0)
), updates AS MATERIALIZED (
    SELECT trace_id, id, any_value(closure_end_ns) AS closure_end_ns, count(*) AS ops, sum(device_ns) AS device_ns,
           bool_or(name LIKE 'aten::\_foreach%' ESCAPE '\') AS is_foreach,
           -- The rest of its time may be a wait for the GPU, or a collective.
           sum(duration_ns) FILTER (class IS DISTINCT FROM 'elementwise' AND class IS DISTINCT FROM 'optimizer' AND duration_ns > $blocked_ns) AS foreign_ns
    FROM own
    GROUP BY trace_id, id
    HAVING NOT bool_or(is_fused(name) OR class = 'gemm') IS TRUE AND count(*) FILTER (class IN ('elementwise', 'optimizer')) > 0
), unfused AS MATERIALIZED (
    SELECT *, coalesce(closure_end_ns, start_ns) AS at_ns, greatest(end_ns - at_ns - coalesce(foreign_ns, 0), 0) AS host_ns,
           regexp_replace(mark, '^Optimizer.step#', '') AS name
    FROM marks
    JOIN updates USING (trace_id, id)
    LEFT JOIN (SELECT trace_id, id AS frame_id, location FROM _frames) USING (trace_id, frame_id)
    ANTI JOIN (SELECT trace_id FROM _name_classes WHERE category = 'kernel' AND is_fused(name)) USING (trace_id)
    WHERE NOT is_fused(mark) AND NOT contains(mark, 'Sparse')
)
SELECT trace_id, id, at_ns, ((1 - kept_part(mark)) * host_ns)::BIGINT AS cut_ns, name, location, 'optimizer' AS phase, 1 AS calls,
       greatest(host_ns, device_ns) AS time_ns, mark, ops, is_foreach
FROM unfused
UNION ALL BY NAME
SELECT unfused.trace_id, kernel.id, ((1 - kept_part(mark)) * kernel.duration_ns)::BIGINT AS cut_ns, unfused.name, location, 'optimizer' AS phase, 0 AS calls, 0 AS time_ns
FROM unfused
JOIN own USING (trace_id, id)
JOIN _kernel_classes kernel ON kernel.trace_id = own.trace_id AND kernel.op_id = own.op_id
WHERE kernel.class IN ('elementwise', 'optimizer')

-- @finding timeline
SELECT trace_id, time_ns, at_most(time_ns / wall_ns, 1) AS share, optimizer_of(mark) AS optimizer, ops, is_foreach,
       tempered(grade(saving_ns / steady_ns, $medium, $high), saving_ns / wall_ns) AS severity, remedy(mark, is_foreach, uses_gpu) AS advice
FROM suspects
JOIN (SELECT trace_id, arg_max(mark, time_ns) AS mark, median(ops) AS ops, bool_or(is_foreach) AS is_foreach FROM instances GROUP BY trace_id) USING (trace_id)
JOIN (SELECT trace_id, uses_gpu FROM _facts) USING (trace_id)
JOIN _window USING (trace_id)
WHERE saving_ns >= $medium / 2 * steady_ns

-- @instances summary
WITH signs AS (
    SELECT trace_id, bool_or(name LIKE 'aten::\_foreach%' ESCAPE '\' OR contains(name, 'multi_tensor_apply')) AS is_foreach,
           sum(duration_ns) FILTER (regexp_matches(name, '^aten::(_foreach_)?(addc(div|mul)|lerp|sqrt|mul|add|div)_?$')) AS update_ns
    FROM _summary
    GROUP BY trace_id
    HAVING NOT bool_or(is_fused(name)) AND bool_or(regexp_matches(name, '^aten::(_foreach_|addc(div|mul)|lerp)'))
)
SELECT trace_id, regexp_replace(mark.name, '^Optimizer.step#', '') AS name, 'optimizer' AS phase, calls, mark.name AS mark, is_foreach,
       -- The host's time in it counts only where the host sets the pace.
       greatest(CASE WHEN NOT (uses_gpu AND sets_pace) THEN duration_ns END, CASE WHEN sets_pace THEN mark.device_ns END) AS time_ns
FROM _summary mark
JOIN signs USING (trace_id)
JOIN _listed_totals USING (trace_id)
-- A step that is much longer than the ops of an update runs the model too, in a closure.
WHERE mark.name LIKE 'Optimizer.step#%' AND side = 'host' AND update_ns >= duration_ns / 2

-- @finding summary
SELECT trace_id, time_ns, at_most(time_ns / run_ns, 1) AS share, 'inferred' AS evidence, optimizer_of(mark) AS optimizer, is_foreach,
       (1 - kept_part(mark)) * time_ns AS gain_ns, grade(gain_ns / run_ns, $medium, $high) AS severity, remedy(mark, is_foreach, uses_gpu) AS advice
FROM suspects
JOIN (SELECT trace_id, arg_max(mark, time_ns) AS mark, bool_or(is_foreach) AS is_foreach FROM instances GROUP BY trace_id) USING (trace_id)
JOIN _listed_totals USING (trace_id)
WHERE gain_ns >= $medium / 2 * run_ns
