-- The compiling on a timeline that recurs after the start.
-- @materialize if record = 'span' AND role = 'compile'
WITH compiles AS (
    -- JAX compiles within the call of the function, and so names it.
    SELECT own.*, jitted, CASE WHEN jitted IS NOT NULL THEN dense_rank() OVER (PARTITION BY own.trace_id, jitted ORDER BY call.start_ns) END AS nth
    FROM (SELECT trace_id, id, name, phase, step, frame_id, start_ns, duration_ns, op_id FROM events
          WHERE role = 'compile' AND record = 'span' AND self_ns IS NOT NULL AND is_compiler(name)) own
    LEFT JOIN (SELECT trace_id, id AS op_id, name AS jitted, start_ns FROM events WHERE category = 'op' AND starts_with(name, 'PjitFunction(')) call USING (trace_id, op_id)
), paces AS (
    SELECT trace_id, step, dense_rank() OVER (PARTITION BY trace_id ORDER BY step) AS position, count(*) OVER (PARTITION BY trace_id) AS steps
    FROM (SELECT DISTINCT trace_id, step FROM _step_times)
), regions AS (
    SELECT trace_id, start_ns, compiled_version(name) AS version
    FROM events
    WHERE record = 'span' AND side = 'host' AND name LIKE 'Torch-Compiled Region%' AND trace_id IN (SELECT trace_id FROM compiles)
), placed AS (
    SELECT compiles.*, position, version, count(DISTINCT compiles.step) OVER (PARTITION BY compiles.trace_id) > steps / 2 AS is_usual
    FROM compiles
    LEFT JOIN paces USING (trace_id, step)
    -- Code runs as soon as it is compiled.
    ASOF LEFT JOIN regions ON regions.trace_id = compiles.trace_id AND regions.start_ns >= compiles.start_ns
)
SELECT placed.trace_id, placed.id, coalesce(jitted, name) AS name, phase, step, start_ns, duration_ns, location
FROM placed
LEFT JOIN _frames frame ON frame.trace_id = placed.trace_id AND frame.id = frame_id
-- The second step often compiles once more, for state or shapes that the first one changed.
QUALIFY position > 2 OR version >= 2 OR nth > 2 AND placed.trace_id NOT IN (SELECT trace_id FROM paces) OR is_usual AND bool_or(position > 2 OR version >= 2) OVER (PARTITION BY placed.trace_id)
