-- The GPU load of a utilisation log, without the rest before the work starts and after it ends.
-- @materialize if name = 'gpu_utilization'
-- @const working_percent = 10: a desktop or a driver keeps a GPU below this
WITH samples AS (
    SELECT trace_id, coalesce(device, 0) AS device, id, value FROM events WHERE name = 'gpu_utilization' AND record = 'counter'
), work AS (
    -- A few blips are no work to trim to.
    SELECT trace_id, device, min(id) AS first_id, max(id) AS last_id FROM samples WHERE value >= $working_percent GROUP BY ALL HAVING count(*) >= 5
)
SELECT trace_id, device, count(*) AS samples, avg(value) AS mean_percent, median(value) AS median_percent,
       min(value) AS min_percent, max(value) AS max_percent
FROM samples
LEFT JOIN work USING (trace_id, device)
-- A GPU that rests while others work is just not in use.
WHERE coalesce(id BETWEEN first_id AND last_id, trace_id NOT IN (SELECT trace_id FROM work))
GROUP BY ALL
