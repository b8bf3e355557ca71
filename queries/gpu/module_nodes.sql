-- Each node of the backward pass, with the module call of its forward op.
-- @materialize if name LIKE 'nn.Module: %'
WITH nodes AS (
    SELECT trace_id, hash(process, thread) AS lane, start_ns, start_ns + duration_ns AS end_ns, device_ns, forward_id
    FROM events
    SEMI JOIN _module_calls USING (trace_id)
    WHERE forward_id IS NOT NULL AND record = 'span'
    QUALIFY NOT coalesce(start_ns < max(end_ns) OVER (
        PARTITION BY trace_id, lane ORDER BY start_ns, end_ns DESC, id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), false)
), forward AS (
    SELECT trace_id, id AS forward_id, hash(process, thread) AS lane, start_ns FROM events SEMI JOIN nodes ON nodes.trace_id = events.trace_id AND nodes.forward_id = id
)
SELECT nodes.*, call_id
FROM nodes
JOIN forward USING (trace_id, forward_id)
ASOF JOIN stretches('_module_calls', id, around_id) stretch
    ON stretch.trace_id = forward.trace_id AND stretch.lane = forward.lane AND stretch.from_ns <= forward.start_ns
WHERE call_id IS NOT NULL
