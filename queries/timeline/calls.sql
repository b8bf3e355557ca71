-- The calls that launch, wait or allocate on a timeline, each with the op and the user's code that made it.
-- @materialize if record = 'span' AND category = 'runtime'
WITH calls AS (
    SELECT trace_id, id, process, thread, name, role, phase, step, start_ns, duration_ns, waits_on_id, op_id, frame_id,
           coalesce(op_id, parent_id) AS owner_id
    FROM events
    WHERE record = 'span' AND category = 'runtime' AND role IS NOT NULL
)
SELECT calls.* EXCLUDE (owner_id, frame_id),
       calls.start_ns + calls.duration_ns AS end_ns,
       coalesce(owner.name, calls.name)   AS culprit,
       owner.parent_id                    AS above_id,
       frame.location
FROM calls
LEFT JOIN (SELECT trace_id, id, name, parent_id FROM events WHERE category IN ('op', 'annotation')) owner
    ON owner.trace_id = calls.trace_id AND owner.id = owner_id
LEFT JOIN _frames frame ON frame.trace_id = calls.trace_id AND frame.id = calls.frame_id
