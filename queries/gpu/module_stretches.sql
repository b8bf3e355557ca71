-- The module that each thread works for, from each moment at which that changes.
-- @materialize if name LIKE 'nn.Module: %'
WITH spans AS (
    SELECT trace_id, lane, start_ns, end_ns, id AS inside_id, around_id AS after_id FROM _module_calls
    UNION ALL
    SELECT trace_id, lane, start_ns, end_ns, call_id, NULL FROM _module_nodes
)
SELECT stretch.trace_id, stretch.lane, from_ns, path
FROM stretches('spans', inside_id, after_id) stretch
LEFT JOIN _module_calls call ON call.trace_id = stretch.trace_id AND call.id = call_id
