-- The fetches of a batch that kept a timeline's working threads waiting. A thread that only prefetches does not.
-- @materialize if record = 'span' AND role = 'data'
-- @const hand_over_ns = 1e5: passing a fetch to another thread takes less
-- @const cold_ns = 2e6: starting a worker takes more
WITH working AS (
    SELECT DISTINCT trace_id, thread FROM _totals WHERE role IN ('launch', 'graph-launch', 'backward') OR category = 'step'
), waits AS (
    SELECT * FROM _input_waits
    -- TensorFlow runs its fetch on a thread of the executor.
    WHERE record = 'span' AND ((trace_id, thread) IN (FROM working) OR name LIKE 'Iterator%' OR trace_id NOT IN (SELECT trace_id FROM working))
    -- It also marks the moment in which it hands the fetch to that thread.
    QUALIFY NOT (name = 'IteratorGetNext' AND duration_ns < $hand_over_ns AND bool_or(name = 'IteratorGetNextOp::DoCompute') OVER (PARTITION BY trace_id, process))
)
SELECT *, (median(duration_ns) OVER process)::BIGINT AS usual_ns,
       start_ns = min(start_ns) OVER process AND duration_ns > 3 * usual_ns AND duration_ns > $cold_ns AS is_cold
FROM waits
WINDOW process AS (PARTITION BY trace_id, process)
