-- The iterations of a timing log.
SELECT trace_id, id, rank, step, duration_ns AS wall_ns
FROM events
WHERE record = 'aggregate' AND category = 'step' AND step IS NOT NULL
