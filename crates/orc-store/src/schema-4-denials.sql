-- What the sandbox has refused jobs.

CREATE TABLE denials (
    -- Empty for a job that belongs to no task.
    task TEXT NOT NULL,
    job TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The whole denial, as JSON.
    denial TEXT NOT NULL,
    -- Whether the job has ever succeeded despite it.
    has_passed INTEGER NOT NULL,
    -- Whether the user is told of it.
    is_shown INTEGER NOT NULL,
    last_at TEXT NOT NULL,
    PRIMARY KEY (task, job, kind, name)
);
CREATE INDEX denials_by_job ON denials (job, kind, name);

-- The job and the denials that the task waits for, as JSON, while it is held for them.
ALTER TABLE tasks ADD COLUMN denied TEXT;
