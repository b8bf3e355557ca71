-- The class of each distinct name of a kernel or an op, or NULL.
-- @materialize if category IN ('kernel', 'op')
WITH nodes AS (
    -- ONNX Runtime names an event after the graph's node, and states its op beside that.
    SELECT trace_id, name, any_value(args) ->> 'op_name' AS op
    FROM events
    SEMI JOIN (SELECT trace_id FROM traces WHERE framework = 'onnxruntime') USING (trace_id)
    WHERE category = 'op'
    GROUP BY trace_id, name
)
SELECT trace_id, category, name, CASE WHEN is_collective THEN 'collective' ELSE class_of(coalesce(op, name), category) END AS class
FROM (
    SELECT trace_id, category, name, bool_or(role = 'collective') AS is_collective
    FROM _totals
    WHERE category IN ('kernel', 'op')
    GROUP BY ALL
)
LEFT JOIN nodes USING (trace_id, name)
