-- Each rank's part in each collective, with the number of ranks on which that collective was found.
-- @materialize if role = 'collective'
WITH parts AS (
    SELECT run_id, trace_id, id, part.rank, match, collective, name, step, start_ns, duration_ns,
           count(*) OVER (PARTITION BY run_id, match) AS ranks,
           collective LIKE 'group %' OR NOT has_subgroups AS has_known_group
    FROM _matches
    JOIN (SELECT trace_id, id, rank, collective, name, step, start_ns, duration_ns FROM events WHERE collective IS NOT NULL) part USING (trace_id, id)
    JOIN (SELECT trace_id, run_id, has_subgroups FROM traces JOIN _stated USING (trace_id)) USING (trace_id)
)
SELECT *, has_known_group AND ranks < max(ranks) OVER (PARTITION BY run_id, name, regexp_extract(collective, '^group [^/]*')) AS lacks_ranks
FROM parts
