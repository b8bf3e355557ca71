-- The copies that put a model on its GPU: many uploads outside any step, before the first matrix kernel, in sizes that
-- are never uploaded again. Inputs and offloaded weights come again in the same sizes.
-- @materialize if record = 'span' AND direction = 'h2d'
-- @const least_tensors = 10: a model has more, and a batch seldom does
-- @const least_bytes = 1e7: less takes about a millisecond
WITH uploads AS MATERIALIZED (
    SELECT trace_id, id, device, launch_id, step, start_ns, bytes FROM _work WHERE direction = 'h2d' AND launch_id IS NOT NULL AND bytes > 0
), models AS (
    SELECT trace_id, device, min(start_ns) AS first_ns
    FROM _kernel_classes
    WHERE class IN ('gemm', 'convolution', 'attention')
    GROUP BY ALL
), early AS (
    SELECT trace_id, id, launch_id
    FROM uploads
    JOIN models USING (trace_id, device)
    ANTI JOIN (SELECT trace_id, bytes FROM uploads JOIN models USING (trace_id, device) WHERE start_ns > first_ns) USING (trace_id, bytes)
    WHERE start_ns < first_ns AND step IS NULL
    QUALIFY count(*) OVER (PARTITION BY trace_id, device) >= $least_tensors AND sum(bytes) OVER (PARTITION BY trace_id, device) >= $least_bytes
)
SELECT early.*, frame_id, duration_ns FROM early JOIN events USING (trace_id, id)
