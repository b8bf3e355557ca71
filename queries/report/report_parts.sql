-- What each part of the budget consists of: its ops or functions and, where it is a class of work, its kernels and modules.
WITH items AS (
    SELECT trace_id, part, name, sum(time_ns) AS time_ns,
           CASE WHEN max(time_ns) >= sum(time_ns) / 2 THEN arg_max_null(location, (time_ns, location)) END AS location
    FROM (FROM _tree_budget UNION ALL BY NAME FROM _table_budget)
    WHERE name IS NOT NULL
    GROUP BY trace_id, part, name
), kernels_run AS (
    SELECT trace_id, class AS part, name, sum(duration_ns) AS time_ns, arg_max(id, (duration_ns, -id)) AS id
    FROM _kernel_classes
    WHERE name IS NOT NULL
    GROUP BY trace_id, class, name
), in_modules AS (
    -- Without a GPU the ops are the work, and have the class of the one that the user called.
    SELECT work.trace_id, CASE WHEN has_device_work THEN work.class ELSE coalesce(top.class, work.class, 'other') END AS part, module AS name,
           sum(CASE WHEN has_device_work THEN duration_ns ELSE self_ns END) AS time_ns,
           arg_max(id, (CASE WHEN has_device_work THEN duration_ns ELSE self_ns END, -id)) AS id
    FROM work
    JOIN (SELECT trace_id, has_device_work FROM _facts SEMI JOIN _module_calls USING (trace_id)) USING (trace_id)
    LEFT JOIN (SELECT trace_id, name AS op, class FROM _name_classes WHERE category = 'op') top ON top.trace_id = work.trace_id AND top.op = work.op
    WHERE module IS NOT NULL AND category = CASE WHEN has_device_work THEN 'kernel' ELSE 'op' END
    GROUP BY ALL
)
SELECT * REPLACE (time_ns::BIGINT AS time_ns), count(*) OVER (PARTITION BY trace_id, part, level) AS total
FROM (SELECT 'module' AS level, * FROM in_modules
      UNION ALL BY NAME SELECT 'op' AS level, * FROM items
      UNION ALL BY NAME SELECT 'kernel' AS level, * FROM kernels_run)
WHERE time_ns >= 1
QUALIFY row_number() OVER (PARTITION BY trace_id, part, level ORDER BY time_ns DESC, name) <= 5
    AND time_ns >= 0.01 * max(time_ns) OVER (PARTITION BY trace_id, part, level)
