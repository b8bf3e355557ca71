-- The host's rows of `top`. Helper threads are apart, or their sleep would lead the table and shrink every share.
SELECT trace_id, false AS is_helper, name, category, calls, self_ns, share FROM top ANTI JOIN _sleepers USING (trace_id) WHERE side = 'host'
UNION ALL
SELECT trace_id, is_helper IS NOT NULL, name, arg_max(category, self_ns), sum(calls)::BIGINT, sum(self_ns)::BIGINT,
       sum(self_ns) / nullif(sum(sum(self_ns)) OVER (PARTITION BY trace_id, is_helper), 0)
FROM _totals
SEMI JOIN _sleepers USING (trace_id)
LEFT JOIN (SELECT *, true AS is_helper FROM _sleepers) USING (trace_id, thread)
WHERE side = 'host'
GROUP BY trace_id, is_helper, name
