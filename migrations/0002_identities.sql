-- Only adds, so that a replica of the previous release keeps serving beside this one.

-- The name as Juju must be sent it, where that differs from `user_name`, which is only a key.
ALTER TABLE grants ADD COLUMN spelling TEXT;
-- The controller's UUID and the account's creation time, so that a namesake inherits nothing.
ALTER TABLE grants ADD COLUMN account TEXT;
-- A level that Juju shows for the user, and that has proved to be that of everyone@external.
ALTER TABLE grants ADD COLUMN inherited_level TEXT;

-- The claim's user was removed, and the name now belongs to a new account.
ALTER TABLE claims ADD COLUMN for_former_account BIGINT NOT NULL DEFAULT 0;
