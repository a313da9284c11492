-- Only adds. Tables are locked in the order in which a commit locks them.

-- JSON: {group, pattern, next}, for a claim of a declared set. `next` takes over when it expires.
ALTER TABLE claims ADD COLUMN via TEXT;
-- 'scim' if the directory set the block, which it may then lift.
ALTER TABLE blocks ADD COLUMN source TEXT;
-- Replicas lock this row before they check or change any of the tables below.
INSERT INTO counters (name, value) VALUES ('teams', 0);
ALTER TABLE audit ADD COLUMN group_name TEXT;

CREATE TABLE user_groups (
    group_id TEXT NOT NULL PRIMARY KEY,
    -- It starts with 'scim:' if the group is the directory's.
    name TEXT NOT NULL,
    -- The name in lower case, by Unicode's rules and not the engine's.
    name_key TEXT NOT NULL CONSTRAINT user_groups_by_name UNIQUE,
    external_id TEXT,
    created_at BIGINT NOT NULL,
    changed_at BIGINT NOT NULL
);
CREATE INDEX user_groups_by_external_id ON user_groups (external_id);

CREATE TABLE memberships (
    group_id TEXT NOT NULL CONSTRAINT memberships_group REFERENCES user_groups (group_id),
    -- `user_name` in lower case. In a directory's group it is a `person_id`, and `user_name` is NULL.
    member_key TEXT NOT NULL,
    user_name TEXT,
    expires_at BIGINT,
    joined_at BIGINT NOT NULL,
    PRIMARY KEY (group_id, member_key)
);
CREATE INDEX memberships_by_member ON memberships (member_key);

-- The users of the directory.
CREATE TABLE people (
    person_id TEXT NOT NULL PRIMARY KEY,
    -- Their `userName`, and the same in lower case.
    login TEXT NOT NULL,
    login_key TEXT NOT NULL CONSTRAINT people_by_login UNIQUE,
    -- The same with a domain. Juju may be unable to take it.
    user_name TEXT NOT NULL,
    name_key TEXT NOT NULL CONSTRAINT people_by_name UNIQUE,
    external_id TEXT,
    active BIGINT NOT NULL,
    -- JSON: what is kept only to be shown to the directory again.
    attributes TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    changed_at BIGINT NOT NULL
);
CREATE INDEX people_by_external_id ON people (external_id);
CREATE INDEX people_in_order ON people (created_at, person_id);

CREATE TABLE declared_sets (
    -- It stays the same through a transfer.
    set_id TEXT NOT NULL PRIMARY KEY,
    manager TEXT NOT NULL,
    set_name TEXT NOT NULL,
    -- New with each document.
    edition TEXT NOT NULL,
    -- It rises with anything that expansion depends on. Claims commit only while it is unchanged.
    revision BIGINT NOT NULL,
    frozen BIGINT NOT NULL,
    -- The row goes once the last claim has.
    deleted BIGINT NOT NULL,
    -- A PUT or DELETE is not yet through, so what it lowers needs its consent.
    needs_consent BIGINT NOT NULL,
    -- JSON: whose doing that work is.
    origin TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    -- NULL when no work remains.
    due_at BIGINT,
    CONSTRAINT declared_sets_by_holder UNIQUE (manager, set_name)
);
CREATE INDEX declared_sets_due ON declared_sets (due_at) WHERE due_at IS NOT NULL;

-- The large parts of a set, as JSON: 'declaration', 'matches' and 'skipped'. They are kept apart
-- because SQLite rewrites a whole row at each change.
CREATE TABLE set_parts (
    set_id TEXT NOT NULL CONSTRAINT set_parts_set REFERENCES declared_sets (set_id),
    part TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (set_id, part)
);

-- Whom a set's document binds: a `group_id`, or 'user:' and a name in lower case.
CREATE TABLE set_names (
    set_id TEXT NOT NULL CONSTRAINT set_names_set REFERENCES declared_sets (set_id),
    name TEXT NOT NULL,
    PRIMARY KEY (set_id, name)
);
CREATE INDEX set_names_by_name ON set_names (name);

-- The grants whose declared claim an admin has ended.
CREATE TABLE set_revocations (
    set_id TEXT NOT NULL CONSTRAINT set_revocations_set REFERENCES declared_sets (set_id),
    target_key TEXT NOT NULL,
    user_name TEXT NOT NULL,
    PRIMARY KEY (set_id, target_key, user_name)
);

-- The first account that was seen under a local user's name, on each controller.
CREATE TABLE member_accounts (
    -- A `group_id`, or the `set_id` of a set that names the user itself.
    owner_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    controller_uuid TEXT NOT NULL,
    account TEXT NOT NULL,
    PRIMARY KEY (owner_id, user_name, controller_uuid)
);
