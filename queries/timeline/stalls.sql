-- The long gaps in which a GPU had work queued and ran nothing, so that the host is not to blame.
-- @materialize if record = 'span' AND category IN ('kernel', 'memcpy', 'memset')
-- @const stall_ns = 200e3: far too long for the delay between two kernels
SELECT trace_id, start_ns, end_ns, duration_ns, gpus, is_edge
FROM _gaps
JOIN _window USING (trace_id)
SEMI JOIN (SELECT trace_id, device FROM _devices WHERE is_used) USING (trace_id, device)
WHERE duration_ns > $stall_ns AND was_queued AND NOT (is_edge AND is_whole_process)
