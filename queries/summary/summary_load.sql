-- How busy the GPU was, as far as a summary's totals tell.
-- @materialize if record = 'aggregate' AND rows_in_steps < row_count
WITH startup AS (
    SELECT trace_id, sum(time_ns)::BIGINT AS startup_ns FROM _summary_startup GROUP BY trace_id
), clocks AS (
    SELECT _facts.* EXCLUDE (clock_ns),
           -- Without ops the host total is only the time in CUDA calls, and the run lasted at least as long as its kernels.
           CASE WHEN has_ops THEN CASE WHEN buffering_ns < clock_ns THEN clock_ns - buffering_ns ELSE clock_ns END
                ELSE greatest(clock_ns, gpu_ns + coalesce(startup_ns, 0)) END AS clock_ns,
           coalesce(startup_ns, 0) AS startup_ns
    FROM _facts
    LEFT JOIN startup USING (trace_id)
    WHERE is_summary
)
SELECT *,
       nullif(greatest(clock_ns - startup_ns, 0), 0) AS steady_ns,
       -- The time in which the GPU had nothing to do, start-up aside. No host problem can cost more than this.
       CASE WHEN gpu_ns IS NOT NULL AND host_ns IS NOT NULL THEN greatest(clock_ns - startup_ns - gpu_ns, 0) END AS slack_ns,
       at_most(slack_ns + startup_ns, greatest(clock_ns - gpu_ns, 0)) AS idle_ns
FROM clocks
