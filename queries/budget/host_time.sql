-- The host's time that the run waits for, on timelines and in call trees, with its part of the budget.
-- @materialize if record IN ('span', 'stack')
WITH parts AS (
    SELECT leaf.*, branch.phase AS branch_phase, has_device_work, coalesce(top.class, own.class) AS class,
           coalesce(part_of(leaf.category, role, chore, leaf.phase), CASE
               WHEN chore = 'stack-trace' AND op IS NOT NULL THEN 'debug'
               WHEN NOT is_timeline AND NOT has_ops THEN
                   -- A sampler cannot tell a module's own Python from the ops that it calls.
                   CASE WHEN leaf.phase IN ('forward', 'backward') AND time_basis <> 'measured' AND NOT is_gpu_wait(leaf.name) THEN 'model'
                        ELSE python_part(leaf.name, leaf.category, leaf.file, time_basis <> 'measured', time_ns / nullif(leaf.calls, 0)) END
               WHEN leaf.category IN ('python', 'native') AND is_sleep(leaf.name) THEN 'wait'
               WHEN has_device_work AND leaf.category = 'op' THEN CASE WHEN leaf.launches OR is_small OR role IS NOT NULL AND role <> 'move' THEN 'launch' ELSE 'cpu' END
               WHEN leaf.phase = 'optimizer' AND NOT has_device_work THEN 'optimizer'
               WHEN leaf.category = 'op' THEN coalesce(top.class, own.class, 'other')
               WHEN NOT has_ops AND NOT has_runtime AND leaf.category IN ('python', 'native') THEN python_part(leaf.name, leaf.category, leaf.file, true, NULL)
               ELSE plain_part(framework, has_python) END) AS part
    FROM _leaves leaf
    JOIN _facts USING (trace_id)
    LEFT JOIN _branches branch USING (trace_id, branch)
    LEFT JOIN _name_classes own ON own.trace_id = leaf.trace_id AND own.category = leaf.category AND own.name = leaf.name
    LEFT JOIN _name_classes top ON top.trace_id = leaf.trace_id AND top.category = 'op' AND top.name = op
    WHERE time_ns > 0
), once AS (
    SELECT trace_id, name, sum(time_ns) AS once_ns FROM _startup GROUP BY ALL
    UNION ALL
    -- Around the GPU's work, a whole process only sets up and exits.
    SELECT trace_id, NULL, wall_ns - window_ns FROM _window JOIN traces USING (trace_id) WHERE is_whole_process
), shares AS (
    SELECT parts.*, CASE WHEN part IN ('compile', 'data') THEN 0 ELSE least(coalesce(once_ns, 0) / sum(time_ns) OVER alike, 1) END AS once_share
    FROM parts
    LEFT JOIN once ON once.trace_id = parts.trace_id AND once.name IS NOT DISTINCT FROM parts.name
    WINDOW alike AS (PARTITION BY parts.trace_id, parts.name)
)
SELECT * EXCLUDE (once_share) REPLACE (time_ns - (once_share * time_ns)::BIGINT AS time_ns) FROM shares WHERE once_share < 1
UNION ALL
SELECT * EXCLUDE (once_share) REPLACE ('startup' AS part, (once_share * time_ns)::BIGINT AS time_ns) FROM shares WHERE once_share > 0
