-- Only adds.

-- JSON: the managers whose claims an exclusive policy lets stand.
ALTER TABLE targets ADD COLUMN allow_managers TEXT;

-- An actor's tokens that were issued up to this time, or that do not say when, are refused.
CREATE TABLE recalls (
    actor TEXT NOT NULL PRIMARY KEY,
    recalled_at BIGINT NOT NULL
);

CREATE TABLE requests (
    -- It sorts by time, and is the name of the claim's set.
    request_id TEXT NOT NULL PRIMARY KEY,
    -- A granted request has its claim: the commit that makes or ends the one changes the other.
    state TEXT NOT NULL,
    -- The requester's user in lower case.
    name_key TEXT NOT NULL,
    entitlement TEXT NOT NULL,
    -- It rises with each change. A decision commits only while it is unchanged.
    revision BIGINT NOT NULL,
    -- Why it is over, for people.
    outcome TEXT,
    -- JSON: who asks for what, and the approvals.
    body TEXT NOT NULL
);
CREATE INDEX requests_by_user ON requests (name_key, request_id);
CREATE INDEX requests_by_state ON requests (state, request_id);

-- The number of the last audit record that each receiver is through with.
CREATE TABLE webhooks (
    name TEXT NOT NULL PRIMARY KEY,
    seq BIGINT NOT NULL
);
