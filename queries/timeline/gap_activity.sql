-- What the host was doing during each gap that it caused. Whatever held up a launch ended before that launch did, so
-- each span is matched to the gap in which it ends. A long gap also gets the span that was running at its middle.
-- @materialize if record = 'span' AND category IN ('kernel', 'memcpy', 'memset')
-- @const least_ns = 100000: a shorter span is one of the ordinary ops between two launches
-- @const least_launching_ns = 1000000: a span that launches work is known from that launch, unless it is this long
-- @const long_gap_ns = 500000: a gap that may lie wholly within one span
WITH late AS (
    SELECT trace_id, device, coalesce(process, '') AS process, start_ns, end_ns, duration_ns, launch_id FROM _host_gaps
), spans AS (
    SELECT trace_id, coalesce(process, '') AS process, thread, id, name, phase, frame_id, start_ns, duration_ns,
           start_ns + duration_ns AS end_ns,
           CASE WHEN role = 'data' THEN 'data'
                WHEN role IN ('alloc', 'free') THEN 'alloc'
                WHEN role = 'collective' THEN 'comm'
                ELSE 'host' END AS cause
    FROM events
    WHERE record = 'span' AND side = 'host' AND self_ns IS NOT NULL AND category <> 'step'
      AND (role IN ('data', 'alloc', 'free', 'collective')
           OR waits_on_id IS NULL AND duration_ns >= CASE WHEN device_ns > 0 THEN $least_launching_ns ELSE $least_ns END)
), working AS (
    -- A thread that never launches anything, such as a monitor that sleeps, holds nothing up.
    SELECT * FROM spans
    WHERE cause IN ('data', 'comm')
       OR (trace_id, thread) IN (SELECT DISTINCT trace_id, thread FROM _calls WHERE role IN ('launch', 'graph-launch', 'copy', 'async-copy'))
       OR trace_id IN (SELECT trace_id FROM _facts WHERE NOT has_launch_links)
), per_device AS (
    SELECT * FROM working JOIN (SELECT DISTINCT trace_id, process, device FROM late) USING (trace_id, process)
)
SELECT span.trace_id, span.device, gap.start_ns, cause, id, name, phase, frame_id,
       gap.duration_ns AS gap_ns,
       span.duration_ns,
       least(span.end_ns, gap.end_ns) - greatest(span.start_ns, gap.start_ns) AS overlap_ns
FROM per_device span
ASOF JOIN late gap
    ON gap.trace_id = span.trace_id AND gap.device = span.device AND gap.process = span.process AND gap.start_ns < span.end_ns
WHERE overlap_ns > 0
UNION
SELECT gap.trace_id, gap.device, gap.start_ns, cause, id, name, phase, frame_id, gap.duration_ns, span.duration_ns,
       least(span.end_ns, gap.end_ns) - greatest(span.start_ns, gap.start_ns)
FROM (SELECT * FROM late WHERE duration_ns >= $long_gap_ns OR launch_id IS NULL) gap
ASOF JOIN per_device span
    ON span.trace_id = gap.trace_id AND span.device = gap.device AND span.process = gap.process
    AND span.start_ns <= gap.start_ns + gap.duration_ns // 2
WHERE span.end_ns > gap.end_ns
