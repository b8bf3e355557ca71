-- The iterations of a timing log.
-- @materialize if record = 'aggregate' AND rows_in_steps > 0
SELECT trace_id, id, rank, step, duration_ns AS wall_ns,
       (args ->> 'interval_ns')::BIGINT      AS interval_ns,     -- all the iterations since the line before, by a meter's mean
       (args ->> 'interval_data_ns')::BIGINT AS interval_data_ns -- and their wait for input
FROM events
WHERE record = 'aggregate' AND category = 'step' AND step IS NOT NULL
