-- Every kernel with its class, and with the innermost op around its launch as `owner_id`.
-- @materialize if category = 'kernel'
WITH ran AS (
    SELECT trace_id, id, name, launch_id, op_id, frame_id, phase, step, device, stream, start_ns, duration_ns, calls
    FROM events
    WHERE category = 'kernel'
), launch AS (
    SELECT trace_id, id AS launch_id, CASE WHEN category = 'op' THEN id ELSE parent_id END AS around_id, role = 'graph-launch' AS in_graph
    FROM events
    WHERE category IN ('runtime', 'op') AND (category = 'runtime' OR device_self_ns > 0)
), ops AS MATERIALIZED (
    SELECT trace_id, id, name, class
    FROM events
    JOIN _name_classes USING (trace_id, category, name)
    WHERE category = 'op' AND device_ns > 0
)
SELECT ran.*, coalesce(owner.id, top.id) AS owner_id,
       -- A compiled region or an executor is no op that a user would look for.
       CASE WHEN owner.class IS NOT NULL OR owner.name LIKE 'aten::%' THEN owner.name END AS owner,
       CASE WHEN top.class IS NOT NULL OR top.name LIKE 'aten::%' THEN top.name END AS op,
       coalesce(in_graph, false) AS in_graph,
       coalesce(CASE WHEN own.class = 'collective' OR in_graph THEN own.class
                     WHEN (top.class = 'convolution' OR in_convolution) AND coalesce(owner.class, own.class) = 'gemm' THEN 'convolution'
                     -- An op of PyTorch's own does one thing. Anyone else's may launch kernels of several classes.
                     WHEN owner.name LIKE 'aten::%' THEN coalesce(owner.class, own.class)
                     ELSE coalesce(own.class, nullif(coalesce(owner.class, top.class), 'collective')) END, 'other') AS class
FROM ran
JOIN (SELECT * FROM _name_classes WHERE category = 'kernel') own ON own.trace_id = ran.trace_id AND own.name IS NOT DISTINCT FROM ran.name
LEFT JOIN _convolving convolving ON convolving.trace_id = ran.trace_id AND convolving.id = ran.id
LEFT JOIN launch ON launch.trace_id = ran.trace_id AND launch.launch_id = ran.launch_id
LEFT JOIN ops owner ON owner.trace_id = ran.trace_id AND owner.id = around_id
LEFT JOIN ops top ON top.trace_id = ran.trace_id AND top.id = ran.op_id
