-- What `traceq diff` sets side by side. `chosen` names a table of (trace_id, step, process, from_ns, to_ns): the steps to
-- count and the process that they belong to, with a NULL process for all. A NULL step is for the whole of a trace, or for
-- the stretch between those two times.

-- A name without what differs from run to run: addresses, and the numbers of steps and of calls.
CREATE MACRO steady_name(name, category) AS CASE
    WHEN category = 'step' THEN '(between ops)'
    WHEN category IN ('kernel', 'memcpy', 'memset') THEN regexp_replace(name, '0x[0-9a-fA-F]{6,}', '0x…', 'g')
    ELSE regexp_replace(regexp_replace(regexp_replace(name,
        ' at 0x[0-9a-fA-F]+|,? (seq|op_id|seq_nr) ?= ?-?\d+', '', 'g'),
        '0x[0-9a-fA-F]{6,}', '0x…', 'g'),
        CASE WHEN category IN ('python', 'native') THEN '(#|ipython-input-)[\da-f-]+'
             ELSE '(?i)((?:^|[^a-z])(?:step|iter|iteration|epoch|batch|frame|request)[ _:=#-]*|#)\d+' END, '\1N', 'g')
END;

-- Rows carry this in place of their text until they have been summed. All steps have one.
CREATE MACRO label_of(name, category, role, file, line) AS hash(CASE WHEN category <> 'step' THEN name END, category, role, file, line);

-- The rows with time of their own, in the chosen steps. A step's wall time includes what the host did since the step
-- before, so such rows are counted with it.
CREATE MACRO compared_rows(chosen) AS TABLE
WITH modes AS (
    SELECT trace_id, any_value(process) AS only_process, count(step) > 0 AS by_step, any_value(from_ns) AS from_ns, any_value(to_ns) AS to_ns
    FROM query_table(chosen)
    GROUP BY trace_id
), marks AS (
    SELECT trace_id, step, start_ns, wall_ns,
           max(greatest(start_ns + host_ns, last_ns)) OVER (PARTITION BY trace_id, process ORDER BY start_ns) AS end_ns
    FROM _step_times
    JOIN modes USING (trace_id)
    LEFT JOIN (SELECT trace_id, coalesce(process, '') AS process, step, max(end_ns) AS last_ns FROM _work GROUP BY ALL) USING (trace_id, process, step)
    WHERE by_step AND coalesce(process = only_process, true)
), own AS NOT MATERIALIZED (
    SELECT trace_id, id, label_of(name, category, role, file, line) AS label, side, category IN ('python', 'native') AS is_code, thread, step,
           start_ns, duration_ns, self_ns, device_self_ns, calls, op_id, frame_id, launch_id, by_step, from_ns, to_ns,
           self_ns AS whole_ns
    FROM events
    JOIN modes USING (trace_id)
    WHERE record IN ('span', 'aggregate', 'stack') AND coalesce(process = only_process, true)
      AND (self_ns IS NOT NULL OR record = 'aggregate' AND side = 'host') AND NOT (record = 'aggregate' AND step IS NOT NULL)
      AND role IS DISTINCT FROM 'profiler'
), placed AS (
    SELECT * FROM own WHERE by_step AND step IS NOT NULL
    UNION ALL
    SELECT loose.* REPLACE (marks.step AS step)
    FROM (SELECT * FROM own WHERE by_step AND step IS NULL AND side = 'host') loose
    ASOF JOIN marks ON marks.trace_id = loose.trace_id AND marks.start_ns >= loose.start_ns
    JOIN (SELECT trace_id, min(start_ns) AS first_ns FROM marks GROUP BY trace_id) firsts ON firsts.trace_id = loose.trace_id
    WHERE loose.start_ns > first_ns
    UNION ALL
    SELECT loose.* REPLACE (marks.step AS step)
    FROM (SELECT * FROM own WHERE by_step AND step IS NULL AND side = 'device') loose
    ASOF JOIN marks ON marks.trace_id = loose.trace_id AND marks.end_ns > loose.start_ns
    WHERE loose.start_ns >= marks.end_ns - wall_ns
)
SELECT * FROM placed SEMI JOIN query_table(chosen) USING (trace_id, step)
UNION ALL
SELECT own.* REPLACE (NULL AS step, at_most(self_ns, CASE WHEN to_ns IS NOT NULL THEN least(start_ns + duration_ns, to_ns) - greatest(start_ns, from_ns) END) AS self_ns)
FROM own
WHERE NOT by_step AND coalesce(start_ns + duration_ns > from_ns AND start_ns < to_ns, true);

-- The time of each name under each owner: the finalizer, data loader, op or function of the user's that it works for.
-- `exposure` is as for `exposed_rows`.
CREATE MACRO compared_costs(chosen, exposure) AS TABLE
WITH labels AS MATERIALIZED (
    SELECT DISTINCT label_of(name, category, role, file, line) AS label, CASE WHEN category <> 'step' THEN name END AS name, category, role, file, line
    FROM events
    WHERE record <> 'sample'
), steady AS MATERIALIZED (
    SELECT label, steady_name(name, category) AS name, category, role, file, file || coalesce(':' || line, '') AS location FROM labels
), tree AS MATERIALIZED (
    SELECT trace_id, id, label_of(name, category, role, file, line) AS label, parent_id, op_id, frame_id
    FROM events
    WHERE side = 'host' AND record <> 'sample'
), fetches AS (
    SELECT trace_id, thread, id, start_ns FROM events WHERE role = 'data' AND record = 'span' AND side = 'host'
), loading AS (
    SELECT own.trace_id, own.id, fetches.id AS fetch_id
    FROM (SELECT trace_id, id, thread, start_ns FROM events WHERE phase = 'data' AND record = 'span' AND side = 'host') own
    ASOF JOIN fetches ON fetches.trace_id = own.trace_id AND fetches.thread = own.thread AND fetches.start_ns <= own.start_ns
), gradients AS (
    -- The ops that compute an op's gradient belong to it, as they do to one layer.
    SELECT op.trace_id, op.id, node.label AS node_label, forward.op_id AS forward_op_id
    FROM (FROM tree WHERE op_id = id) op
    JOIN (SELECT trace_id, id, forward_id, label_of(name, category, role, file, line) AS label
          FROM events WHERE forward_id IS NOT NULL AND name NOT LIKE 'autograd::%') node
        ON node.trace_id = op.trace_id AND node.id = op.parent_id
    JOIN tree forward ON forward.trace_id = node.trace_id AND forward.id = node.forward_id
    SEMI JOIN (SELECT trace_id, id FROM events WHERE op_id = id AND name LIKE 'aten::%') known
        ON known.trace_id = forward.trace_id AND known.id = forward.op_id
), in_modules AS (
    -- A device row is in the module of its launch.
    SELECT issued.trace_id, id, path AS module
    FROM (SELECT own.trace_id, own.id, coalesce(launch.lane, hash(process, thread)) AS lane, coalesce(launch.start_ns, own.start_ns) AS start_ns
          FROM events own
          SEMI JOIN _module_calls USING (trace_id)
          LEFT JOIN (SELECT trace_id, id, hash(process, thread) AS lane, start_ns FROM events WHERE category IN ('runtime', 'op')) launch
              ON launch.trace_id = own.trace_id AND launch.id = own.launch_id) issued
    ASOF JOIN _module_stretches stretch ON stretch.trace_id = issued.trace_id AND stretch.lane = issued.lane AND from_ns <= start_ns
), charged AS (
    SELECT own.trace_id, own.step, own.side, own.label, own.calls, own.device_self_ns, way.entry_id, node_label, echo.is_for_device,
           greatest(coalesce(own.self_ns, CASE WHEN is_inclusive THEN own.duration_ns END, 0) - coalesce(once.time_ns, 0), 0) AS steady_ns,
           -- What is cut off as set-up or a one-time cost is time that the run waited for.
           greatest(coalesce(exposed.time_ns, 0) - (coalesce(own.whole_ns, 0) - steady_ns), 0) AS exposed_ns, exposed.part, module,
           -- A call that waits for a GPU with nothing to do is no echo.
           least(coalesce(echo.waited_ns, 0), steady_ns - CASE WHEN has_tree THEN least(exposed_ns, steady_ns) ELSE 0 END) AS waited_ns,
           -- For a device row, this is its launch.
           CASE WHEN own.side = 'device' THEN own.launch_id
                ELSE coalesce(way.finalizer_id, fetch_id, forward_op_id, own.op_id, CASE WHEN is_code THEN own.frame_id END, own.id) END AS owner_id
    FROM compared_rows(chosen) own
    JOIN (SELECT trace_id, is_inclusive, has_tree FROM _comparable) USING (trace_id)
    ANTI JOIN (SELECT *, 'host' AS side FROM _sleepers) USING (trace_id, thread, side)
    LEFT JOIN exposed_rows(exposure) exposed ON exposed.trace_id = own.trace_id AND exposed.id = own.id
    LEFT JOIN in_modules ON in_modules.trace_id = own.trace_id AND in_modules.id = own.id
    LEFT JOIN _echoes echo ON echo.trace_id = own.trace_id AND echo.id = own.id
    LEFT JOIN _ways_in way ON way.trace_id = own.trace_id AND way.id = own.id
    LEFT JOIN loading ON loading.trace_id = own.trace_id AND loading.id = own.id
    LEFT JOIN gradients ON gradients.trace_id = own.trace_id AND gradients.id = own.op_id AND own.side = 'host'
    -- Given enough steps, warm-up is left out by the step instead.
    LEFT JOIN (FROM _one_time ANTI JOIN (FROM query_table(chosen) SEMI JOIN (FROM _timeline_pace WHERE steps >= 3) USING (trace_id, step))
               USING (trace_id)) once
        ON once.trace_id = own.trace_id AND once.id = own.id
), owned AS (
    SELECT charged.*, owner.label AS owner_label, owner.frame_id,
           CASE WHEN side = 'device' THEN owner.op_id ELSE owner.parent_id END AS above_id
    FROM charged
    LEFT JOIN tree owner ON owner.trace_id = charged.trace_id AND owner.id = owner_id
), labelled AS MATERIALIZED (
    -- Labels become text only once the steps are summed, which leaves few rows.
    SELECT owned.trace_id, step, side, owned.label, owner_label, above.label AS above_label, frame.label AS frame_label,
           coalesce(entry.label, node_label) AS entry_label, part, module,
           hash(owned.trace_id, side, owned.label, owner_label, above_label, frame_label, entry_label, part, module) AS kind,
           exposed_ns, calls, steady_ns - waited_ns AS self_ns, CASE WHEN is_for_device THEN waited_ns END AS waited_ns, device_self_ns
    FROM owned
    LEFT JOIN tree above ON above.trace_id = owned.trace_id AND above.id = above_id
    LEFT JOIN (FROM tree WHERE frame_id = id) frame ON frame.trace_id = owned.trace_id AND frame.id = owned.frame_id
    LEFT JOIN (FROM tree WHERE parent_id = frame_id) entry ON entry.trace_id = owned.trace_id AND entry.id = entry_id
), summed AS (
    SELECT * EXCLUDE (step, exposed_ns, calls, self_ns, waited_ns, device_self_ns), sum(exposed_ns) AS exposed_ns, sum(calls) AS calls,
           sum(self_ns) AS self_ns, sum(waited_ns) AS waited_ns, sum(device_self_ns) AS device_self_ns
    FROM labelled
    GROUP BY ALL
), named AS MATERIALIZED (
    SELECT trace_id, side, own.category, own.name, own.file, own.role, entry.name AS entry, part, module,
           owner.name AS owner, owner.category AS owner_category, owner.role AS owner_role, owner.file AS owner_file,
           nullif(replace(CASE WHEN side = 'device' OR owner.category IN ('python', 'native') OR above.category = 'op' THEN above.name
                               WHEN frame.category = 'python' THEN frame.name
                               ELSE above.name END, 'autograd::engine::evaluate_function: ', ''), '(between ops)') AS caller,
           CASE WHEN owner.category IN ('python', 'native') THEN owner.location ELSE frame.location END AS place,
           kind, calls, self_ns, exposed_ns, waited_ns, device_self_ns
    FROM summed
    JOIN steady own USING (label)
    LEFT JOIN steady owner ON owner.label = CASE WHEN side = 'host' THEN owner_label END
    LEFT JOIN steady above ON above.label = above_label
    LEFT JOIN steady frame ON frame.label = frame_label
    LEFT JOIN steady entry ON entry.label = entry_label
), costs AS MATERIALIZED (
    SELECT * EXCLUDE (kind, calls, self_ns, exposed_ns, waited_ns, device_self_ns), list(kind) AS kinds, min(kind) AS cost,
           sum(calls)::DOUBLE                        AS calls,
           sum(self_ns)::DOUBLE                      AS self_ns,
           sum(exposed_ns)::DOUBLE                   AS exposed_ns,
           coalesce(sum(waited_ns), 0)::DOUBLE       AS waited_ns,
           coalesce(sum(device_self_ns), 0)::DOUBLE  AS device_self_ns
    FROM named
    GROUP BY ALL
), scatter AS (
    SELECT cost, sum(self_ns::DOUBLE ** 2) AS squares -- over the steps
    FROM (SELECT cost, step, sum(self_ns) AS self_ns FROM labelled JOIN (SELECT cost, unnest(kinds) AS kind FROM costs) USING (kind) GROUP BY ALL)
    GROUP BY cost
)
SELECT * EXCLUDE (cost, kinds) FROM costs JOIN scatter USING (cost) ORDER BY ALL;
