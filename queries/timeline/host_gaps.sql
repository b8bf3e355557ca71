-- The gaps that the host caused, and those at the edges. On a busy GPU they are a small part of all.
-- @materialize if record = 'span' AND category IN ('kernel', 'memcpy', 'memset')
SELECT * FROM _gaps WHERE NOT was_queued OR is_edge
