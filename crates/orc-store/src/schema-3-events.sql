
-- Whether the event records a run of the checks that failed. Older formats said so only in the message.
ALTER TABLE events ADD COLUMN failed INTEGER NOT NULL DEFAULT 0;
UPDATE events SET failed = 1 WHERE kind = 'checks' AND message LIKE '% failed';
