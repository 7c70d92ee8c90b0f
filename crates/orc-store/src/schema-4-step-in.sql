-- What people do to tasks by hand.

-- Whether the user has taken the task, so that it goes to no worker.
ALTER TABLE tasks ADD COLUMN taken INTEGER NOT NULL DEFAULT 0;

-- What the task said when its plan last wrote it, if a person has edited it since.
ALTER TABLE tasks ADD COLUMN planned_text TEXT;

-- The authors and the messages of the commits that the user has submitted.
ALTER TABLE patch_sets ADD COLUMN submission TEXT NOT NULL DEFAULT 'null';

-- The linked worktrees in which the user works on tasks. One outlasts its task while it has work.
CREATE TABLE task_worktrees (
    task TEXT PRIMARY KEY REFERENCES tasks (id),
    id TEXT NOT NULL,
    repo TEXT NOT NULL,
    branch TEXT NOT NULL,
    path TEXT NOT NULL,
    base TEXT,
    start TEXT NOT NULL,
    prepared_tree TEXT,
    submitted TEXT
);

-- The patch sets that revert one task each, with what is to become of that task.
CREATE TABLE task_reverts (
    patch_set TEXT PRIMARY KEY REFERENCES patch_sets,
    task TEXT NOT NULL REFERENCES tasks (id),
    reopens INTEGER NOT NULL,
    author TEXT NOT NULL,
    note TEXT NOT NULL,
    next_flow TEXT REFERENCES flows,
    next_base TEXT,
    made INTEGER NOT NULL DEFAULT 0
);
