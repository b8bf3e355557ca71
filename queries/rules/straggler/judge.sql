-- One rank keeps the others waiting. It is raised on the late rank's trace, and needs the ranks' files given together.
--
-- Collectives are matched by group, step, kind, size and sequence number, as far as the file states them, and by their
-- ends, on which the ranks' clocks are aligned. Where a rank has several groups and a kernel names none, only ends that
-- already agree closely count.
--
-- The culprits are what that rank spends more time on than the median rank, in the steps that all recorded. Replay lets
-- the others go on without waiting for it, so the next latest rank sets the pace. A rank that is late in several steps
-- without doing more, as the last stage of a pipeline is, asks for action only from `high` on.
-- @evidence ranks
-- @needs other_ranks
-- @explains gpu-idle
-- @gains 0.6 to 1.05: other ranks are then late by turns
-- @threshold medium = 0.10: the share of the wall time that the others wait for it, on average
-- @threshold high = 0.25: the share that makes it urgent
-- @threshold blame = 0.60: its part of all waiting; where ranks take turns at being late, none is a straggler
-- @const least_gain = 0.6: as in `@gains`
-- @const least_culprit = 0.1: of the delay; a smaller difference from the other ranks is noise

-- @instances timeline
WITH delays AS (
    SELECT run_id, trace_id, rank, sum(mean_delay_ns) AS delay_ns, sum(least_delay_ns) AS lead_ns, count(*) AS times_last,
           delay_ns / sum(delay_ns) OVER (PARTITION BY run_id) AS blame
    FROM _arrivals
    WHERE is_last
    GROUP BY run_id, trace_id, rank
    QUALIFY blame >= $blame
), shared_steps AS (
    SELECT run_id, max(first_step) AS first_step, min(last_step) AS last_step
    FROM (SELECT run_id, min(step) AS first_step, max(step) AS last_step FROM _step_times JOIN traces USING (trace_id) GROUP BY run_id, trace_id)
    GROUP BY run_id
), sums AS (
    -- Waiting only echoes the lateness of others.
    SELECT run_id, trace_id, events.rank, name, category, side, frame_id, sum(self_ns) AS self_ns, count(*) AS calls
    FROM events
    JOIN (SELECT trace_id, run_id FROM traces SEMI JOIN delays USING (run_id)) USING (trace_id)
    LEFT JOIN shared_steps USING (run_id)
    ANTI JOIN _sleepers USING (trace_id, thread)
    WHERE record = 'span' AND self_ns > 0 AND waits_on_id IS NULL AND coalesce(role, '') NOT IN ('collective', 'profiler')
      AND (side = 'host' OR launch_id IS NOT NULL) AND coalesce(step BETWEEN first_step AND last_step, first_step IS NULL)
    GROUP BY ALL
), spent AS (
    -- A library's Python counts with the user's function. Hashes and addresses differ between ranks that run the same code.
    SELECT run_id, rank, side, CASE WHEN category = 'python' AND location IS NOT NULL THEN regexp_extract(location, '^\S+ (\S+)', 1)
                                    ELSE regexp_replace(name, ' [a-z0-9]{40,}| (object )?at 0x\w+|#\d+$', '', 'g') END AS name,
           sum(self_ns) AS self_ns, CASE WHEN bool_and(category <> 'python') THEN sum(calls) END AS calls, arg_max(location, self_ns) AS location
    FROM sums
    LEFT JOIN (SELECT trace_id, id AS frame_id, location FROM _frames) USING (trace_id, frame_id)
    GROUP BY 1, 2, 3, 4
), peers AS (
    SELECT own.run_id, own.name, own.side, median(coalesce(other.self_ns, 0)) AS usual_ns
    FROM (SELECT * FROM spent SEMI JOIN delays USING (run_id, rank)) own
    JOIN (SELECT DISTINCT run_id, rank FROM spent ANTI JOIN delays USING (run_id, rank)) peer USING (run_id)
    LEFT JOIN spent other ON other.run_id = own.run_id AND other.rank = peer.rank AND other.name = own.name AND other.side = own.side
    GROUP BY ALL
), excesses AS MATERIALIZED (
    SELECT *, self_ns - usual_ns AS excess_ns FROM spent JOIN peers USING (run_id, name, side) JOIN delays USING (run_id, rank)
), culprits AS (
    SELECT run_id, name, location, calls, excess_ns, calls IS NOT NULL AND usual_ns > 0 AS is_common FROM excesses WHERE excess_ns >= $least_culprit * delay_ns
    UNION ALL BY NAME
    -- A slow machine is a little slower in everything.
    SELECT run_id, CASE side WHEN 'host' THEN '(the rest of its host''s work)' ELSE '(the rest of its GPU''s work)' END AS name, sum(excess_ns) AS excess_ns
    FROM excesses
    WHERE excess_ns < $least_culprit * delay_ns
    GROUP BY run_id, side
    HAVING sum(excess_ns) >= any_value(delay_ns) / 3
)
SELECT trace_id, coalesce(name, '(outside its recorded work)') AS name, location, calls, coalesce(excess_ns, delay_ns) AS time_ns, excess_ns, is_common,
       rank AS late_rank, delay_ns, lead_ns, times_last
FROM delays
LEFT JOIN culprits USING (run_id)

-- @finding timeline
WITH late AS (
    SELECT trace_id, late_rank, delay_ns, lead_ns, times_last, sum(excess_ns) AS explained_ns, arg_max_null(is_common, time_ns) AS is_common FROM instances GROUP BY ALL
), turns AS (
    SELECT run_id, latest AS late_rank, count(*) AS late_steps, sum(count(*)) OVER (PARTITION BY run_id) AS all_steps
    FROM (SELECT run_id, arg_max(rank, delay_ns) AS latest
          FROM (SELECT run_id, step, rank, sum(mean_delay_ns) AS delay_ns FROM _arrivals WHERE is_last AND step IS NOT NULL GROUP BY ALL)
          GROUP BY run_id, step)
    GROUP BY run_id, latest
)
SELECT trace_id, delay_ns AS time_ns, at_most(delay_ns / wall_ns, 1) AS share, least(lead_ns, wall_ns) AS saving_ns,
       -- An excess of the work that all ranks do may have to be shared out, which makes the others slower.
       CASE WHEN is_common THEN $least_gain * least(lead_ns, wall_ns) * (1 - 1 / ranks) END AS saving_low_ns,
       late_rank, times_last, collectives, CASE WHEN all_steps > 1 THEN late_steps END AS late_steps, all_steps,
       CASE WHEN missing_ranks > 0 THEN missing_ranks END AS missing_ranks,
       CASE WHEN explained_ns >= delay_ns / 2 THEN 'work' WHEN late_steps > 1 THEN 'outside' ELSE 'earlier' END AS reason,
       CASE WHEN reason <> 'work' THEN reason WHEN contains(culprit, 'DataLoader') THEN 'loader' END AS advice,
       grade(share, CASE WHEN reason = 'outside' THEN $high ELSE $medium END, $high) AS severity
FROM suspects
JOIN late USING (trace_id)
JOIN (SELECT trace_id, rank AS late_rank, count(*) AS collectives, max(ranks) AS ranks FROM _arrivals GROUP BY ALL) USING (trace_id, late_rank)
JOIN (SELECT run_id, missing_ranks FROM _matching) USING (run_id)
LEFT JOIN turns USING (run_id, late_rank)
WHERE share >= $medium / 3
