-- One-time costs in a summary. Contexts and libraries start up inside whichever call comes first.
-- @materialize if record = 'aggregate' AND rows_in_steps < row_count
-- @const start_up_ns = 20e6: creating a context or loading a library takes at least this long
-- @const slow_mean_ns = 10e6: a thousand times what such a call takes
-- @const search_ns = 50e6: an op that only hands work to cuDNN takes this long when it loads the library or tries algorithms
-- @const library_ns = 200e6: about the least that CUDA or cuBLAS needs to start
-- @const few_calls = 100: start-up is not spread over more
-- @const times_usual = 20.0: beyond what a larger input makes of the same call
-- @const set_up_calls = 20: about as many as the libraries of one process make as they start
WITH judged AS (
    SELECT _summary.*, uses_gpu, time_basis,
           coalesce(role, '') IN ('copy', 'async-copy') AS is_copy,
           -- One call is far slower than all the others.
           max_ns >= $start_up_ns AND max_ns * (calls - 1.0) >= $times_usual * (self_ns - max_ns) AS has_outlier,
           -- Too long to have been a wait for the GPU.
           self_ns > 2 * all_device_ns AS outlasts_gpu,
           max_ns IS NULL OR coalesce(outlasts_gpu AND calls <= $set_up_calls AND self_ns >= $start_up_ns * calls AND NOT is_copy, false) AS is_whole
    FROM _summary
    JOIN (SELECT trace_id, device_ns AS all_device_ns, uses_gpu, time_basis FROM _facts) USING (trace_id)
    ANTI JOIN _summary_compiles USING (trace_id, name)
    WHERE side = 'host' AND self_ns > 0
)
FROM _summary_compiles ANTI JOIN _summary_recompiles USING (trace_id)
UNION ALL
SELECT trace_id, name, location, phase,
       CASE WHEN is_whole THEN calls ELSE 1 END        AS calls,
       CASE WHEN is_whole THEN self_ns ELSE max_ns END AS time_ns
FROM judged
WHERE role = 'compile'
   OR category = 'runtime' AND coalesce(role, '') NOT IN ('sync', 'device-sync', 'engine-wait', 'teardown', 'finalizer') AND CASE
          WHEN is_copy THEN has_outlier AND outlasts_gpu
          WHEN max_ns IS NOT NULL THEN has_outlier OR is_whole
          -- These calls take microseconds, so a mean of 10 ms hides a few of seconds. Many slow allocations are churn.
          ELSE self_ns >= $slow_mean_ns * calls AND (calls < $few_calls OR role = 'launch')
      END
   OR regexp_matches(name, '^(aten::)?(cudnn|miopen)_') AND self_ns >= $search_ns * calls AND calls < $few_calls
   -- An op that launches a kernel, or only allocates, has nothing of its own to compute. cuBLAS or CUDA starts up in it.
   OR category = 'op' AND uses_gpu AND time_basis = 'measured' AND self_ns >= $library_ns AND self_ns >= $slow_mean_ns * calls AND outlasts_gpu
      AND (device_self_ns > 0 AND role IS NULL OR regexp_matches(name, '^(aten::)?empty(_strided)?$'))
