-- How each GPU of a timeline spent the wall time.
-- @materialize if record = 'span' AND category IN ('kernel', 'memcpy', 'memset')
WITH collectives AS (
    SELECT trace_id, device, sum(end_ns - from_ns)::BIGINT AS union_ns, sum(exposed_ns)::BIGINT AS exposed_ns
    FROM _exposed_comm
    GROUP BY trace_id, device
)
SELECT trace_id, device, rank, is_used, wall_ns, busy_ns, compute_ns,
       coalesce(union_ns, 0)                  AS comm_ns,
       coalesce(exposed_ns, 0)                AS exposed_comm_ns,
       comm_ns - exposed_comm_ns              AS overlap_ns,
       busy_ns - compute_ns - exposed_comm_ns AS copy_ns,
       greatest(wall_ns - busy_ns, 0)         AS idle_ns
FROM _devices
JOIN (SELECT trace_id, wall_ns FROM traces) USING (trace_id)
LEFT JOIN collectives USING (trace_id, device)
