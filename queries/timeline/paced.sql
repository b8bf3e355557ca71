-- Timelines whose pace is set from outside, as by a camera or a rate limit, so that faster code only waits longer.
-- A free loop keeps each delay, and its errors grow with the square root of the iterations. A clock's do not grow.
-- @materialize if record = 'span'
-- @const least_repeats = 40: fewer give no steady spread
-- @const drift = 1.6: how much more 7 or 11 periods may spread than one; in a free loop it is 2.6 and 3.3
-- @const regular = 0.15: of the period, its spread, and how far the mean may be from it
-- @const spare = 0.3: of the time that a paced run has nothing to do; without that it could not catch up
WITH marks AS (
    SELECT trace_id, start_ns FROM _step_times
    UNION ALL
    SELECT trace_id, start_ns
    FROM events
    SEMI JOIN (SELECT trace_id, arg_max(name, self_ns) AS name FROM _totals ANTI JOIN _step_times USING (trace_id)
               WHERE category = 'kernel' AND record = 'span' GROUP BY trace_id) USING (trace_id, name)
    WHERE category = 'kernel'
), periods AS (
    SELECT trace_id, lead(start_ns, 1) OVER trace - start_ns AS one, lead(start_ns, 7) OVER trace - start_ns AS seven,
           lead(start_ns, 11) OVER trace - start_ns AS eleven
    FROM marks
    -- A loader that is late is a fault of its own.
    SEMI JOIN (SELECT trace_id FROM _facts WHERE NOT has_loading) USING (trace_id)
    WINDOW trace AS (PARTITION BY trace_id ORDER BY start_ns)
)
SELECT trace_id, median(one)::BIGINT AS period_ns
FROM periods
SEMI JOIN (SELECT trace_id FROM budget WHERE part IN ('wait', 'host', 'python', 'io') GROUP BY trace_id HAVING sum(share) >= $spare) USING (trace_id)
GROUP BY trace_id
HAVING count(one) >= $least_repeats AND mad(one) BETWEEN 1 AND $regular * median(one) AND abs(avg(one) - median(one)) <= $regular * median(one)
   AND greatest(mad(seven), mad(eleven)) <= $drift * mad(one)
