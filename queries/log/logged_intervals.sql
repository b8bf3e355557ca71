-- What the means of a log's meters say of the iterations between its lines.
-- @materialize if record = 'aggregate' AND rows_in_steps > 0
SELECT trace_id, id,
       (args ->> 'interval_ns')::BIGINT      AS interval_ns,     -- all the iterations since the line before
       (args ->> 'interval_data_ns')::BIGINT AS interval_data_ns -- and their wait for input
FROM events
WHERE record = 'aggregate' AND category = 'step' AND step IS NOT NULL AND contains(args, '"interval_')
