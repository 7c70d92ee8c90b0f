
-- Whether the task was closed without its work being done, so that the tasks that depend on it cannot run.
ALTER TABLE tasks ADD COLUMN given_up INTEGER NOT NULL DEFAULT 0;

-- The patch set that `orc diff` last showed, until a person makes a decision on the task.
ALTER TABLE tasks ADD COLUMN shown_patch_set TEXT;

-- Whether the task's flow has been taken off the base again since the task landed with it.
ALTER TABLE tasks ADD COLUMN reverted INTEGER NOT NULL DEFAULT 0;
