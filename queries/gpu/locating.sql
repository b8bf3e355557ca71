-- Finding the module and the code behind a piece of work.

-- Nested spans as stretches that do not overlap: from each start on the one value holds, and from each end the other.
CREATE MACRO stretches(spans, inside, after) AS TABLE
SELECT trace_id, lane, from_ns, arg_max_null(call_id, precedence) AS call_id
FROM (
    SELECT trace_id, lane, start_ns AS from_ns, inside AS call_id, [1, -end_ns] AS precedence FROM query_table(spans)
    UNION ALL
    SELECT trace_id, lane, end_ns, after, [0, -start_ns] FROM query_table(spans)
)
GROUP BY ALL;

-- Some rows of `_class_work`, each with its innermost two modules as `module`, and the user's code as `location`.
CREATE MACRO located(chosen) AS TABLE
WITH issuers AS (
    SELECT issuer.trace_id, issuer.id AS host_id, regexp_extract(path, '([^.]+\.)?[^.]+$') AS module
    FROM (
        SELECT trace_id, id, hash(process, thread) AS lane, start_ns
        FROM events
        SEMI JOIN (SELECT trace_id, host_id AS id FROM query_table(chosen) SEMI JOIN _module_calls USING (trace_id)) USING (trace_id, id)
        WHERE category IN ('op', 'runtime')
    ) issuer
    ASOF JOIN _module_stretches stretch ON stretch.trace_id = issuer.trace_id AND stretch.lane = issuer.lane AND from_ns <= start_ns
)
SELECT piece.*, module, frame.location
FROM query_table(chosen) piece
LEFT JOIN issuers USING (trace_id, host_id)
LEFT JOIN _frames frame ON frame.trace_id = piece.trace_id AND frame.id = piece.frame_id;

-- An op's name, or a kernel's without its arguments, and the module that it works for.
CREATE MACRO culprit_name(name, kernel, module) AS CASE WHEN name = kernel THEN short_name(name) ELSE name END || coalesce(' in ' || module, '');
