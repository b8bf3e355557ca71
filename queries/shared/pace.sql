-- Puts the costs of successive steps in order, and marks those at the start that are still warming up: an unbroken run
-- above 1.5 times the later median. A run longer than a third of all is a change of pace instead, unless the costs
-- are running means, which are slow to forget.
CREATE MACRO paced(costs) AS TABLE
WITH numbered AS MATERIALIZED (
    SELECT *, row_number() OVER (PARTITION BY trace_id ORDER BY step, id) AS position FROM query_table(costs)
), counted AS MATERIALIZED (
    SELECT trace_id, count(*) AS steps FROM numbered GROUP BY trace_id
), settled AS MATERIALIZED (
    SELECT trace_id, median(cost) AS later_cost FROM numbered JOIN counted USING (trace_id) WHERE position > steps / 3 GROUP BY trace_id
), slow_start AS MATERIALIZED (
    SELECT trace_id, min(position) - 1 AS slow_steps FROM numbered JOIN settled USING (trace_id) WHERE cost <= 1.5 * later_cost GROUP BY trace_id
), marked AS NOT MATERIALIZED (
    SELECT numbered.*, steps, from_start AND position <= slow_steps AND (slow_steps <= greatest(steps / 3, 1) OR is_smoothed) AS is_warming
    FROM numbered JOIN (FROM counted LEFT JOIN slow_start USING (trace_id)) USING (trace_id)
)
SELECT * FROM marked JOIN (SELECT trace_id, median(cost) FILTER (NOT is_warming) AS usual_cost FROM marked GROUP BY trace_id) USING (trace_id);
