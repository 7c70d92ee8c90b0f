
-- Each row of a backlog as it was last read, tasks or not. What differs from it in orc is orc's change.
CREATE TABLE beads (
    seq INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    text TEXT NOT NULL,
    -- The folder of the `bd` that it came from.
    tracker TEXT,
    -- The last of its standings that its task has followed.
    standing TEXT NOT NULL,
    -- How many of its task's notes have been seen in it.
    notes_seen INTEGER NOT NULL,
    closed INTEGER NOT NULL,
    failed INTEGER NOT NULL
);

-- Whether it waits for something other than its own descendants, so that its children wait too.
ALTER TABLE tasks ADD COLUMN stalled INTEGER NOT NULL DEFAULT 0;

CREATE INDEX edges_kind ON edges (depends_on, kind);
