-- Each GPU of a timeline, with the unions of its work.
-- @materialize if record = 'span' AND category IN ('kernel', 'memcpy', 'memset')
SELECT trace_id, device,
       min(process)   AS process,
       min(rank)      AS rank,
       max(launch_id) AS any_launch_id,
       min(start_ns)  AS first_ns,
       max(end_ns)    AS last_ns,
       -- Pages go on migrating as the host reads the results.
       coalesce(max(end_ns) FILTER (launch_id IS NOT NULL OR memory_kind IS DISTINCT FROM 'managed'), last_ns) AS done_ns,
       sum(beyond(start_ns, end_ns, busy_until_ns))::BIGINT                                              AS busy_ns,
       coalesce(sum(beyond(start_ns, end_ns, compute_until_ns)) FILTER (is_compute), 0)::BIGINT          AS compute_ns,
       -- A process often touches GPU 0 once and then works on another.
       busy_ns >= $least_used * max(busy_ns) OVER (PARTITION BY trace_id) AS is_used
FROM _work
GROUP BY trace_id, device
