-- Each call on a timeline that waited for the GPU. A launch that waits for room in the queue is not among them.
-- @materialize if record = 'span' AND category = 'runtime'
WITH last_launch AS (
    SELECT trace_id, process, max(start_ns) AS last_launch_ns
    FROM _calls
    WHERE role IN ('launch', 'graph-launch', 'copy', 'async-copy')
    GROUP BY ALL
)
SELECT call.* EXCLUDE (above_id, step, waits_on_id),
       awaited.device, awaited.end_ns AS awaited_end_ns, awaited.duration_ns AS awaited_ns, awaited.direction AS awaited_direction,
       awaited.id AS awaited_id,
       -- Nothing is launched after the wait that ends a run, so nothing could have overlapped with it.
       coalesce(call.start_ns >= last_launch_ns, true) AS is_closing
FROM _calls call
JOIN _facts USING (trace_id)
LEFT JOIN _work awaited ON awaited.trace_id = call.trace_id AND awaited.id = waits_on_id
LEFT JOIN last_launch ON last_launch.trace_id = call.trace_id AND last_launch.process IS NOT DISTINCT FROM call.process
WHERE CASE call.role
    WHEN 'async-copy' THEN awaited.launch_id = call.id
    WHEN 'free' THEN awaited.end_ns > call.start_ns
    ELSE call.role IN ('sync', 'device-sync', 'copy') AND (waits_on_id IS NOT NULL OR NOT has_device_work)
END
