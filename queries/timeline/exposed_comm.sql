-- Collectives, with the part of each that no compute hides.
-- @materialize if record = 'span' AND role = 'collective'
WITH collectives AS (SELECT * FROM _work WHERE is_comm)
SELECT * FROM exposed('collectives')
