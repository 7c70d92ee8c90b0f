-- Whether the task is held until a fetch works. Earlier formats said that only in the message.
ALTER TABLE tasks ADD COLUMN waits_for_fetch INTEGER NOT NULL DEFAULT 0;
UPDATE tasks SET waits_for_fetch = 1
WHERE attention_code = 'sync' AND instr(attention_message, 'cannot fetch ') = 1;
