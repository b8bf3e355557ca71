-- Each function and label above each branch of the call tree, the branch's own included.
-- @materialize if record IN ('span', 'stack')
WITH own_code AS (
    SELECT trace_id, branch AS function, name,
           (frame_id IS NOT NULL OR category = 'annotation' AND NOT is_framework_label(name)) AND NOT is_nameless(name) AS is_own,
           NOT is_nameless(name) AND NOT is_plumbing(name) AS is_telling
    FROM _branches
)
SELECT * FROM (SELECT trace_id, branch, unnest(path) AS function, generate_subscripts(path, 1) AS depth FROM _branches)
JOIN own_code USING (trace_id, function)
