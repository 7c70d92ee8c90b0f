
-- Whether the event records a run of the checks that failed. Older formats said so only in the message.
ALTER TABLE events ADD COLUMN failed INTEGER NOT NULL DEFAULT 0;
UPDATE events SET failed = 1 WHERE kind = 'checks' AND message LIKE '% failed';

-- Whether the event closes a task because its target branch had its change already. Older formats said so only in the
-- message.
ALTER TABLE events ADD COLUMN already_on_target INTEGER NOT NULL DEFAULT 0;
UPDATE events SET already_on_target = 1 WHERE kind LIKE 'closed:%' AND message LIKE '`%` has this change already';
