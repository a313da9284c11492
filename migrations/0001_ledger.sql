-- Runs on SQLite and PostgreSQL, so it keeps to TEXT and BIGINT. Times are milliseconds since 1970,
-- and flags are 0 or 1. Names are indexed in lower case because Juju 2.9 and 3 ignore case.

CREATE TABLE targets (
    -- The kind and UUID, so that records follow a migration and a namesake inherits nothing.
    target_key TEXT NOT NULL PRIMARY KEY,
    kind TEXT NOT NULL,
    controller TEXT NOT NULL,
    -- The target ID. Not unique: gone targets keep theirs.
    address TEXT NOT NULL,
    series TEXT NOT NULL,
    owner_spelling TEXT,
    model_uuid TEXT,
    hosts_controller BIGINT NOT NULL,
    gone_at BIGINT,
    exclusive_manager TEXT,
    exclusive_set TEXT,
    surveyed_at BIGINT
);
CREATE INDEX targets_by_address ON targets (lower(address));
-- UNIQUE tells SQLite that a walk of these two, joined to grants, needs no sorting.
CREATE UNIQUE INDEX targets_by_kind ON targets (kind, target_key);
CREATE UNIQUE INDEX targets_gone ON targets (target_key) WHERE gone_at IS NOT NULL;

CREATE TABLE grants (
    target_key TEXT NOT NULL CONSTRAINT grants_target REFERENCES targets (target_key),
    user_name TEXT NOT NULL,
    -- Derived, and kept for filtering. NULL for a grant that is only watched for a late change.
    state TEXT,
    live TEXT,
    foreign_level TEXT,
    outside TEXT,
    unverified BIGINT NOT NULL,
    any_case BIGINT NOT NULL,
    observed_at BIGINT,
    -- JSON: changes that were sent and not answered, and a write that has not finished.
    doubt TEXT,
    work TEXT,
    due_at BIGINT,
    PRIMARY KEY (target_key, user_name)
);
CREATE INDEX grants_by_user ON grants (lower(user_name), target_key, user_name);
CREATE INDEX grants_by_state ON grants (state, target_key, user_name);
CREATE INDEX grants_due ON grants (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE claims (
    target_key TEXT NOT NULL,
    user_name TEXT NOT NULL,
    manager TEXT NOT NULL,
    set_name TEXT NOT NULL,
    level TEXT NOT NULL,
    expires_at BIGINT,
    reason TEXT,
    actor TEXT NOT NULL,
    on_behalf_of TEXT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (target_key, user_name, manager, set_name),
    CONSTRAINT claims_grant FOREIGN KEY (target_key, user_name) REFERENCES grants (target_key, user_name)
);
CREATE INDEX claims_by_manager ON claims (manager, target_key, user_name);
CREATE INDEX claims_by_set ON claims (set_name, target_key, user_name);
CREATE INDEX claims_expiring ON claims (expires_at) WHERE expires_at IS NOT NULL;

-- Offboarded users.
CREATE TABLE blocks (
    user_name TEXT NOT NULL PRIMARY KEY
);
CREATE INDEX blocks_by_user ON blocks (lower(user_name));

-- Controllers on which an offboarded user has still to be looked for.
CREATE TABLE offboardings (
    user_name TEXT NOT NULL,
    controller TEXT NOT NULL,
    -- JSON: who asked, and why.
    origin TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    PRIMARY KEY (user_name, controller)
);

CREATE TABLE audit (
    seq BIGINT NOT NULL PRIMARY KEY,
    -- Never less than that of the record before, so a span of time is a span of `seq`.
    recorded_at BIGINT NOT NULL,
    action TEXT NOT NULL,
    actor TEXT NOT NULL,
    manager TEXT,
    set_name TEXT,
    on_behalf_of TEXT,
    address TEXT,
    user_name TEXT,
    series TEXT NOT NULL,
    level TEXT,
    level_before TEXT,
    level_after TEXT,
    expires_at BIGINT,
    reason TEXT,
    request_id TEXT
);
CREATE INDEX audit_by_time ON audit (recorded_at, seq);
CREATE INDEX audit_by_user ON audit (lower(user_name), seq);
CREATE INDEX audit_by_address ON audit (lower(address), seq);
CREATE INDEX audit_by_manager ON audit (manager, seq) WHERE manager IS NOT NULL;
CREATE INDEX audit_by_request ON audit (request_id, seq) WHERE request_id IS NOT NULL;

-- Replicas lock the row 'audit' to number their records. With a sequence, a paging reader would skip
-- records that commit late. Writing 'probe' shows that the ledger can be written.
CREATE TABLE counters (
    name TEXT NOT NULL PRIMARY KEY,
    value BIGINT NOT NULL
);
INSERT INTO counters (name, value) VALUES ('audit', 0), ('probe', 0);

-- How replicas on PostgreSQL exclude each other. Empty on SQLite.
CREATE TABLE leases (
    lease_key TEXT NOT NULL PRIMARY KEY,
    holder TEXT NOT NULL,
    epoch TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX leases_by_epoch ON leases (epoch);
