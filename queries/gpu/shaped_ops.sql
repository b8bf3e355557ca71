-- The ops of a known class whose inputs' shapes, or FLOPs, were recorded.
-- @materialize
WITH described AS MATERIALIZED (
    SELECT trace_id, id, record, process, thread, name, class, op_id, phase, start_ns, duration_ns, self_ns, calls, device_ns, device_self_ns,
           json_extract_string(args, ['Input Dims', 'Input dims', 'shapes', 'Input type', 'Concrete Inputs', 'flops']) AS stated
    FROM events
    JOIN (SELECT * FROM _name_classes WHERE class <> 'collective') USING (trace_id, category, name)
    WHERE category = 'op' AND (contains(args, '"Input ') OR record = 'aggregate')
)
SELECT * EXCLUDE (stated), coalesce(stated[1], stated[2], stated[3]) AS shapes, stated[4] AS types, stated[5] AS given,
       try_cast(stated[6] AS DOUBLE) AS stated_flops
FROM described
WHERE shapes LIKE '[%' OR stated_flops > 0
