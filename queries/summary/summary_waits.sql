-- The waits in a summary. It has no tree, so an op is taken to hold the waits if its kind can block and its calls are
-- far slower than they are on the CPU.
-- @materialize if record = 'aggregate' AND rows_in_steps < row_count
-- @const least_share = 0.2: of the blocked time; an op with less inside it does not hold the waits
-- @const extra_calls = 1.5: an op that holds the waits is called about as often as they are, since not every call blocks
WITH within_gpu AS (
    -- CUDA does not make the host wait for a copy from device to device. Asynchronous calls may have made some of them.
    SELECT trace_id, sum(calls) FILTER (direction IN ('d2d', 'p2p')) - coalesce(sum(calls) FILTER (role = 'async-copy'), 0) AS copies,
           least(greatest(copies, 0) / sum(calls) FILTER (role = 'copy'), 1) AS share
    FROM _summary
    GROUP BY trace_id
), calls AS (
    SELECT trace_id, name, role, round(calls * (1 - unblocked)) AS calls,
           greatest(self_ns - coalesce(once_ns, 0) - unblocked * least(self_ns, $call_ns * _summary.calls), 0) AS self_ns
    FROM (SELECT _summary.*, CASE WHEN role = 'copy' THEN coalesce(share, 0) ELSE 0 END AS unblocked FROM _summary JOIN within_gpu USING (trace_id)) _summary
    LEFT JOIN (SELECT trace_id, name, max(time_ns) AS once_ns FROM _summary_startup GROUP BY ALL) USING (trace_id, name)
    WHERE role IN ('sync', 'device-sync', 'copy', 'async-copy') AND _summary.self_ns > coalesce(once_ns, 0) AND unblocked < 1
), blocked AS (
    SELECT trace_id, sum(self_ns) AS blocked_ns, max(calls) AS most_calls, arg_max(name, self_ns) AS call_name
    FROM calls
    WHERE role <> 'device-sync'
    GROUP BY trace_id
), ops AS (
    SELECT trace_id, name, role, location, sum(calls) AS calls,
           -- An op that nests in itself counts twice in its total.
           least(sum(coalesce(duration_ns, self_ns)), any_value(host_ns)) AS total_ns,
           -- Time that its own work does not explain.
           sum(coalesce(duration_ns - self_ns, 0)) AS inner_ns
    FROM _summary
    JOIN _facts USING (trace_id)
    WHERE role IN ('readback', 'mask', 'move') AND side = 'host' AND NOT lists_single_events
    GROUP BY trace_id, name, role, location
), slow_ops AS (
    SELECT *, CASE
               -- Reading a scalar on the CPU takes a microsecond.
               WHEN regexp_matches(name, 'item$|_local_scalar_dense$|is_nonzero$') THEN 'scalar'
               WHEN role = 'move' THEN 'move'
               WHEN regexp_matches(name, 'index|::nonzero|^nonzero|masked_select') THEN 'mask'
               ELSE name END AS family
    FROM ops
    LEFT JOIN blocked USING (trace_id)
    JOIN (SELECT trace_id, uses_gpu FROM _facts) USING (trace_id)
    WHERE family = 'scalar' AND coalesce(total_ns >= $scalar_read_ns * calls, true) AND uses_gpu
       OR family <> 'scalar' AND blocked_ns > 0 AND inner_ns >= $least_share * blocked_ns
          AND (inner_ns >= $blocked_ns * calls OR calls <= $extra_calls * most_calls)
), outermost AS (
    -- item holds _local_scalar_dense, to holds copy_, and index holds nonzero.
    SELECT * FROM slow_ops
    QUALIFY name = arg_max(name, (total_ns, -length(name))) OVER (PARTITION BY trace_id, family)
), blamed AS (
    SELECT trace_id, coalesce(call_name, name) AS name, name AS culprit, location, calls,
           CASE WHEN family = 'scalar' THEN total_ns ELSE least(inner_ns, blocked_ns) END AS wait_ns, total_ns
    FROM outermost
)
SELECT * FROM blamed
UNION ALL
-- Waits that no listed op accounts for stand for themselves.
SELECT trace_id, name, name, NULL, calls,
       CASE WHEN role = 'device-sync' THEN self_ns ELSE self_ns * (1 - coalesce(blamed_ns, 0) / blocked_ns) END AS wait_ns,
       self_ns
FROM calls
LEFT JOIN blocked USING (trace_id)
LEFT JOIN (SELECT trace_id, sum(wait_ns) AS blamed_ns FROM blamed GROUP BY trace_id) USING (trace_id)
-- An asynchronous copy that returns in microseconds did not block.
WHERE role = 'device-sync'
   OR coalesce(blamed_ns, 0) < $bulk * blocked_ns AND (role <> 'async-copy' OR self_ns >= $blocked_ns * calls)
