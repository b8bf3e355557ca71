-- For each kind of evidence that a rule can need: why a trace lacks it, as a key of lacks.toml, or else NULL.
-- @materialize
-- @const explained_share = 0.6: of the host's time; PyTorch gives its loader a row, which would be among these if it mattered
-- @const few_kernels = 5: with as few, in as short a time, the profiler's own start fills the recording
-- @const brief_ns = 25e6: that time
-- @const few_copies_ns = 1e6: and the time in copies that goes with them
WITH reasons AS (
    SELECT *, is_load AND NOT is_timeline AS is_only_load,
           CASE WHEN is_log THEN 'timing_log'
                WHEN is_only_load THEN 'load_log'
                WHEN is_stacks THEN 'python_profile'
                WHEN is_memory THEN 'memory_record'
                WHEN is_narrowed AND NOT has_device_work THEN 'idle_part'
                WHEN NOT uses_gpu THEN 'no_gpu'
                WHEN is_timeline AND NOT has_device_work THEN 'only_calls' END AS no_gpu,
           CASE WHEN calls_gpu THEN NULL WHEN is_summary THEN 'no_calls_listed' ELSE 'no_calls' END AS no_calls,
           CASE WHEN is_only_load OR is_memory THEN no_gpu WHEN is_stacks THEN 'no_order' END AS no_order,
           list_contains(roles, 'compile') AS compiles
    FROM _facts
    JOIN (SELECT trace_id, from_start, both_sides_ns, ops_ns, section, run_ns, resolution_ns FROM _stated) USING (trace_id)
    LEFT JOIN (SELECT run_id, collectives, matched, missing_ranks FROM _matching) USING (run_id)
)
SELECT trace_id, {
    gpu: no_gpu,
    gpu_or_all_ranks: CASE WHEN NOT (no_gpu = 'no_gpu' AND coalesce(matched > 0, false) AND coalesce(missing_ranks, 0) = 0) THEN no_gpu END,
    gpu_or_load: CASE WHEN NOT is_only_load THEN no_gpu END,
    cuda_calls: CASE WHEN NOT (is_timeline AND calls_gpu) THEN coalesce(no_gpu, no_calls) END,
    launches: CASE WHEN NOT (is_summary AND has_device_time AND gpu_ns IS NOT NULL) THEN no_calls END,
    waits: coalesce(CASE WHEN is_timeline OR both_sides_ns IS NOT NULL OR NOT has_ops OR framework = 'mxnet' THEN no_calls END,
                    CASE WHEN is_timeline AND NOT has_launch_links THEN 'no_links' END),
    all_gpu_work: CASE WHEN is_timeline AND damaged THEN 'lost_work' END,
    enough_gpu_work: CASE WHEN is_timeline AND kernels < $few_kernels AND wall_ns < $brief_ns AND copy_ns < $few_copies_ns THEN 'little_work' END,
    graph_kernels: CASE WHEN hides_graphs THEN 'hidden_graphs' END,
    single_kernels: CASE WHEN trace_id IN (SELECT trace_id FROM _totals WHERE category = 'kernel' GROUP BY trace_id
                                           HAVING sum(self_ns) FILTER (name LIKE 'CUDA graph %') >= sum(self_ns) / 2) THEN 'hidden_graphs' END,
    kernel_names: CASE WHEN is_summary AND framework IN ('theano', 'mxnet') THEN 'no_collectives_shown'
                       WHEN is_summary AND kernels = 0 THEN CASE WHEN has_ops THEN 'kernels_cut_off' ELSE 'no_kernels' END END,
    gpu_total: CASE WHEN device_ns IS NULL THEN 'no_total' END,
    busy_time: CASE WHEN is_summary AND gpu_ns IS NULL THEN 'no_busy_time' END,
    busy_share: CASE WHEN is_summary AND (gpu_ns IS NULL OR NOT has_ops OR host_ns IS NULL) THEN 'no_busy_time' END,
    copy_share: CASE WHEN is_timeline AND damaged AND kernels = 0 THEN 'lost_work'
                     WHEN is_summary AND time_basis = 'event-timed' THEN 'event_timed'
                     WHEN is_summary AND coalesce(device_ns, gpu_ns, ops_ns) IS NULL THEN 'no_total' END,
    backward_copies: CASE WHEN framework = 'theano' THEN NULL WHEN NOT has_ops THEN 'no_backward' WHEN is_summary AND copy_ns = 0 THEN 'no_copy_origin' END,
    data_loading: CASE WHEN has_loading AND run_ns = host_ns AND regexp_matches(section, 'get_\w+_batch|_next\b') THEN 'only_loader'
                       WHEN has_loading OR is_log AND has_labels THEN NULL
                       WHEN is_summary AND framework = 'pytorch' AND has_ops AND explained_ns >= $explained_share * host_ns AND NOT lists_single_events THEN NULL
                       WHEN is_log THEN 'loading_not_timed'
                       WHEN is_only_load OR is_memory THEN no_gpu
                       ELSE 'loading_not_marked' END,
    python_frames: CASE WHEN has_python OR is_stacks AND is_summary OR framework = 'mxnet' AND has_runtime THEN NULL
                        WHEN is_log OR is_load OR is_memory THEN no_gpu
                        WHEN by_torch_profiler AND is_timeline THEN 'without_stack'
                        ELSE 'no_frames' END,
    steps: CASE WHEN no_order IS NOT NULL THEN no_order
                WHEN is_summary THEN 'no_single_steps'
                WHEN is_timeline AND NOT has_steps
                    THEN CASE WHEN is_narrowed THEN 'no_whole_step' WHEN by_torch_profiler THEN 'no_schedule' ELSE 'no_steps' END END,
    serving: CASE WHEN trace_id NOT IN (SELECT trace_id FROM _stated WHERE step_unit = 'token') THEN 'no_server' END,
    fine_times: CASE WHEN resolution_ns * readings > steps_ns / 4 THEN 'coarse_times' END,
    start: CASE WHEN is_stacks THEN NULL
                WHEN no_order IS NOT NULL THEN no_order
                WHEN is_log AND NOT from_start THEN 'late_start'
                WHEN is_log AND readings < 3 THEN 'few_iterations'
                WHEN is_summary AND NOT calls_gpu AND NOT compiles AND (NOT uses_gpu OR framework IS DISTINCT FROM 'pytorch')
                     AND coalesce(framework, '') NOT IN ('mxnet', 'theano') THEN 'no_single_steps' END,
    compiling: CASE WHEN is_log THEN no_gpu
                    WHEN is_stacks AND time_basis = 'measured' THEN NULL
                    WHEN no_order IS NOT NULL THEN no_order
                    WHEN is_summary AND NOT is_timeline AND NOT calls_gpu AND NOT compiles THEN 'no_single_steps' END,
    allocator_log: CASE WHEN NOT has_allocator_log THEN 'no_allocator_log' END,
    other_ranks: CASE WHEN matched > 0 THEN NULL
                      WHEN collectives > 0 THEN 'unmatched'
                      WHEN collectives = 0 THEN 'no_collectives'
                      WHEN world_size > 1 OR comm_ns > 0 THEN 'one_rank'
                      ELSE 'no_ranks' END
} AS lacks
FROM reasons
