-- Only adds, so that a replica of the previous release keeps serving beside this one.

-- A lease's length in milliseconds. Another replica ends a lease that it has seen go unrenewed for
-- so long. It is NULL in the leases of the previous release, which goes by `expires_at` alone.
-- It comes first, since a commit locks this table first, and the two must not deadlock.
ALTER TABLE leases ADD COLUMN lasts BIGINT;

-- The name as Juju must be sent it, where that differs from `user_name`, which is only a key.
ALTER TABLE grants ADD COLUMN spelling TEXT;
-- The controller's UUID and the account's creation time, so that a namesake inherits nothing.
ALTER TABLE grants ADD COLUMN account TEXT;
-- A level that Juju shows for the user, and that has proved to be that of everyone@external.
ALTER TABLE grants ADD COLUMN inherited_level TEXT;

-- Why the claim gives nothing, if it does not: it was for a predecessor of the same name, or its
-- maker may not raise its user.
ALTER TABLE claims ADD COLUMN inert TEXT;

-- What the unfinished work is, for the gauges and for the order of the jobs. They count only while
-- `state` is 'pending', because the previous release finishes work without clearing them.
ALTER TABLE grants ADD COLUMN overdue BIGINT NOT NULL DEFAULT 0;
ALTER TABLE grants ADD COLUMN offboarding BIGINT NOT NULL DEFAULT 0;
ALTER TABLE grants ADD COLUMN lowering BIGINT NOT NULL DEFAULT 0;
-- Quotes in free text are escaped, so no reason can match these patterns.
UPDATE grants SET overdue = 1
WHERE state = 'pending' AND work LIKE '%"actor":"system:expiry"%';
UPDATE grants SET lowering = 1 WHERE state = 'pending' AND work LIKE '%"asks":[]%';
UPDATE grants SET offboarding = 1
WHERE state = 'pending' AND work LIKE '%"importing":false%'
    AND lower(user_name) IN (SELECT lower(user_name) FROM blocks);

-- Tells namesakes apart. It is NULL in what the previous release wrote, before or after this
-- migration, and that is how its changes are found and brought into `periods`.
ALTER TABLE audit ADD COLUMN target_key TEXT;
CREATE INDEX audit_unkeyed ON audit (seq) WHERE target_key IS NULL AND address IS NOT NULL;

-- A row for each span of time in which a user held one level on a target, for the same reasons. A
-- grant's periods never overlap, and outlive its row in `grants`. `targets` has the address.
--
-- SQL that both engines take can neither read the clock nor write JSON, so the gateway opens the
-- periods of existing grants as it migrates. It then adds two rows to `counters`: 'known_since',
-- the time at which history starts, and 'history_seq', the last unkeyed audit record taken in.
CREATE TABLE periods (
    target_key TEXT NOT NULL,
    user_name TEXT NOT NULL,
    -- It includes `began_at` and not `ended_at`, which is NULL while it lasts.
    began_at BIGINT NOT NULL,
    ended_at BIGINT,
    -- As in `grants`. NULL where Juju has not said which account has the name.
    account TEXT,
    -- What Juju held, as Juju spells it.
    level TEXT NOT NULL,
    outside TEXT,
    -- JSON: [{manager, set, level, reason}]. Where neither these nor `outside` reach `level`, the
    -- access was waiting to be lowered.
    claims TEXT NOT NULL,
    PRIMARY KEY (target_key, user_name, began_at),
    CONSTRAINT periods_have_length CHECK (ended_at > began_at)
);
CREATE INDEX periods_by_user ON periods (lower(user_name), target_key, began_at);

-- The replicas that are waiting for each lease. The lowest ticket is first. Empty on SQLite.
CREATE TABLE lease_requests (
    lease_key TEXT NOT NULL,
    replica TEXT NOT NULL,
    ticket BIGINT NOT NULL,
    PRIMARY KEY (lease_key, replica)
);
