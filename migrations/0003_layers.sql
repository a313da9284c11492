-- Where a controller keeps a user's levels apart, as JAAS does, and NULL elsewhere.
-- JSON: {held, others, imported}, each a list of levels. `live` is the highest that is held, and
-- `outside` the highest of those that others gave.
ALTER TABLE grants ADD COLUMN layers TEXT;

-- Finds one target's unfinished work, however large the target and however much is due elsewhere.
CREATE INDEX grants_unfinished ON grants (target_key, user_name) WHERE due_at IS NOT NULL;
