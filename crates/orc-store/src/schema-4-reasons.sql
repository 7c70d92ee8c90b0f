-- Facts that earlier formats held only inside a message.

-- Whether the commit of the saved work has files that git ignores.
ALTER TABLE saved ADD COLUMN has_ignored_files INTEGER NOT NULL DEFAULT 0;
UPDATE saved SET has_ignored_files = 1 WHERE instr(reason, ', with files that git ignores');

-- The lock file that keeps the task from landing, while it is held for one.
ALTER TABLE tasks ADD COLUMN blocking_lock_file TEXT;

-- The path stands between two phrases, either in orc's message or in git's.
WITH phrases (opening, closing) AS (
    VALUES ('another git command holds ', '; if none is running'),
           ('Unable to create ''', ''': File exists')
)
UPDATE tasks SET blocking_lock_file = (
    SELECT substr(substr(attention_message, 1, instr(attention_message, closing) - 1),
                  instr(attention_message, opening) + length(opening))
    FROM phrases
    WHERE instr(attention_message, opening) AND instr(attention_message, closing)
)
WHERE attention_code = 'checkout';
