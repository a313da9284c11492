-- Only adds. Tables are locked in the order in which a commit locks them.

CREATE UNIQUE INDEX targets_by_controller ON targets (controller, target_key);
CREATE UNIQUE INDEX targets_by_controller_and_kind ON targets (controller, kind, target_key);
CREATE INDEX targets_by_model ON targets (model_uuid) WHERE kind = 'offer';

-- These two levels reach beyond their own target.
CREATE INDEX periods_of_superusers ON periods (user_name) WHERE level = 'superuser';
CREATE INDEX periods_of_admins ON periods (lower(user_name), target_key) WHERE level = 'admin';

-- A row for each span of time in which a target was at one address. A controller's superusers have
-- it only for so long. A target with no row has always been where `targets` says.
CREATE TABLE stays (
    target_key TEXT NOT NULL,
    began_at BIGINT NOT NULL,
    ended_at BIGINT,
    kind TEXT NOT NULL,
    controller TEXT NOT NULL,
    address TEXT NOT NULL,
    series TEXT NOT NULL,
    PRIMARY KEY (target_key, began_at)
);
-- `targets` finds those that have not ended.
CREATE INDEX stays_by_address ON stays (lower(address), target_key) WHERE ended_at IS NOT NULL;
CREATE INDEX stays_by_controller ON stays (controller, target_key) WHERE ended_at IS NOT NULL;
INSERT INTO stays (target_key, began_at, ended_at, kind, controller, address, series)
SELECT target_key,
    coalesce((SELECT min(began_at) FROM periods p WHERE p.target_key = targets.target_key), 0),
    gone_at, kind, controller, address, series
FROM targets;

-- A row for each span of time in which scans saw a member in one of JAAS's groups or roles, or a
-- group or role on a target. Members are not multiplied by targets until somebody asks.
CREATE TABLE ties (
    -- A `target_key`, or the group, role or controller that the holder belongs to.
    place TEXT NOT NULL,
    -- The name of the JAAS, within which holders' names are unique.
    controller TEXT NOT NULL,
    -- 'user:', 'group:', 'role:' or 'host:', and a name.
    holder TEXT NOT NULL,
    -- Empty unless the place is a target.
    level TEXT NOT NULL,
    began_at BIGINT NOT NULL,
    ended_at BIGINT,
    PRIMARY KEY (place, controller, holder, level, began_at)
);
-- Two replicas may see the same new tie.
CREATE UNIQUE INDEX ties_open ON ties (controller, place, holder, level) WHERE ended_at IS NULL;
CREATE INDEX ties_by_holder ON ties (holder, place);

-- The controllers that a scan has gone all through.
CREATE TABLE scans (
    controller TEXT NOT NULL PRIMARY KEY,
    first_at BIGINT NOT NULL,
    -- From when the next one is overdue.
    due_at BIGINT NOT NULL,
    -- What no scan of this controller can see.
    blind_spot TEXT NOT NULL
);

-- A row for each span of time in which a controller's scans were overdue, or left something unread.
CREATE TABLE lapses (
    controller TEXT NOT NULL,
    -- The code of the warning that it causes.
    doubt TEXT NOT NULL,
    began_at BIGINT NOT NULL,
    ended_at BIGINT,
    PRIMARY KEY (controller, doubt, began_at)
);
CREATE UNIQUE INDEX lapses_open ON lapses (controller, doubt) WHERE ended_at IS NULL;
