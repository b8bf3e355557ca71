-- Kernels, copies and memsets on a timeline, and how long their GPU had been busy when each began.
-- @materialize if record = 'span' AND category IN ('kernel', 'memcpy', 'memset')
SELECT trace_id, id, process, rank, device, stream, category, phase, step, bytes, direction, memory_kind,
       launch_id, start_ns, duration_ns,
       start_ns + duration_ns                                    AS end_ns,
       category = 'kernel' AND role IS DISTINCT FROM 'collective' AS is_compute,
       coalesce(role = 'collective', false)                       AS is_comm,
       -- Streams overlap, so what counts is the latest end so far, not the previous row's.
       max(end_ns) OVER earlier                                                 AS busy_until_ns,
       max(CASE WHEN is_compute THEN end_ns END) OVER earlier                   AS compute_until_ns
FROM events
WHERE record = 'span' AND category IN ('kernel', 'memcpy', 'memset')
WINDOW earlier AS (PARTITION BY trace_id, device ORDER BY start_ns, id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
