-- The rows of summary tables.
-- @materialize if record = 'aggregate' AND rows_in_steps < row_count
SELECT trace_id, id, side, category, name, role, phase, direction, memory_kind, bytes, calls,
       duration_ns, self_ns, device_ns, device_self_ns, args,
       try_cast(args ->> 'max_ns' AS BIGINT)                     AS max_ns,
       CASE WHEN frame_id IS NOT NULL THEN file || ':' || line END AS location
FROM events
WHERE record = 'aggregate' AND step IS NULL
