-- Only adds. Tables are locked in the order in which a commit locks them.

-- A user's few troubled grants among their many. Every write passes through 'pending'.
CREATE INDEX grants_troubled ON grants (lower(user_name), target_key, user_name)
    WHERE state NOT IN ('in_sync', 'unmanaged', 'pending');

-- Timed claims in the order of a page of grants.
CREATE INDEX claims_timed ON claims (target_key, user_name, expires_at) WHERE expires_at IS NOT NULL;

CREATE INDEX audit_by_action ON audit (action, seq);
-- With `action`, so that a filter on both reads no record that it passes over.
CREATE INDEX audit_by_actor ON audit (actor, seq, action);
