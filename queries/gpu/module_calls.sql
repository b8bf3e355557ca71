-- Each call of a PyTorch module, with the calls around it. Its path names their classes, so repeated layers share one.
-- @materialize if name LIKE 'nn.Module: %'
WITH RECURSIVE spans AS MATERIALIZED (
    SELECT trace_id, id, hash(process, thread) AS lane, start_ns, start_ns + duration_ns AS end_ns, phase, device_ns,
           regexp_replace(name, '^nn\.Module: |_\d+$', '', 'g') AS module
    FROM events
    SEMI JOIN (SELECT * FROM _totals WHERE record = 'span' AND side = 'host' AND name LIKE 'nn.Module: %') USING (trace_id, name)
    WHERE record = 'span' AND side = 'host' AND duration_ns > 0
), edges AS (
    SELECT trace_id, id, lane, start_ns AS at_ns, 1 AS change, end_ns FROM spans
    UNION ALL
    SELECT trace_id, id, lane, end_ns, -1, end_ns FROM spans
), nested AS MATERIALIZED (
    SELECT trace_id, id, lane, at_ns, sum(change) OVER (PARTITION BY trace_id, lane ORDER BY at_ns, change, end_ns DESC, id)::INT AS depth
    FROM edges
    QUALIFY change = 1
), placed AS MATERIALIZED (
    SELECT spans.*, around.id AS around_id
    FROM spans
    JOIN nested own USING (trace_id, id)
    ASOF LEFT JOIN nested around
        ON around.trace_id = own.trace_id AND around.lane = own.lane AND around.depth = own.depth - 1 AND around.at_ns <= own.at_ns
), paths AS (
    SELECT trace_id, id, module AS path, NULL::VARCHAR AS outer_path, [id] AS within_ids FROM placed WHERE around_id IS NULL
    UNION ALL
    SELECT placed.trace_id, placed.id, path || '.' || module, path, list_append(within_ids, placed.id)
    FROM paths
    JOIN placed ON placed.trace_id = paths.trace_id AND placed.around_id = paths.id
)
SELECT * EXCLUDE (module) FROM placed JOIN paths USING (trace_id, id)
