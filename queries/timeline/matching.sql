-- For each run with several ranks, how far their collectives could be matched.
-- @materialize if record = 'span'
WITH runs AS (
    SELECT run_id, max(_facts.world_size) AS world_size, sum(ranks) AS given_ranks, avg(wall_ns) AS wall_ns
    FROM _facts
    WHERE is_timeline
    GROUP BY run_id
    HAVING given_ranks > 1
), collectives AS (
    SELECT run_id, match, max(ranks) = 1 OR bool_or(lacks_ranks) AS is_unmatched, max(ranks) > 1 AS has_partner, avg(duration_ns) AS duration_ns
    FROM _collectives
    GROUP BY run_id, match
)
SELECT run_id, world_size - given_ranks AS missing_ranks, count(match) AS collectives, count(*) FILTER (has_partner) AS matched,
       count(*) FILTER (is_unmatched) AS unmatched,
       coalesce(sum(duration_ns) FILTER (is_unmatched) / nullif(wall_ns, 0), 0) AS unmatched_share
FROM runs
LEFT JOIN collectives USING (run_id)
GROUP BY run_id, world_size, given_ranks, wall_ns
