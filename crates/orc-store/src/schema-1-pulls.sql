
CREATE TABLE pulls (
    flow TEXT NOT NULL REFERENCES flows,
    repo TEXT NOT NULL,
    number INTEGER NOT NULL,
    url TEXT NOT NULL,
    branch TEXT NOT NULL,
    base TEXT NOT NULL,
    -- In a stack: its place, the slice or task that it is for, and the commits of the flow that it holds.
    position INTEGER,
    layer TEXT,
    commits TEXT NOT NULL,
    -- What was last pushed, and the head of the flow's branch that this was made from.
    head TEXT NOT NULL,
    source TEXT NOT NULL,
    size_reason TEXT,
    state TEXT NOT NULL,
    draft INTEGER NOT NULL,
    merged_as TEXT,
    readiness TEXT NOT NULL,
    PRIMARY KEY (flow, repo, number)
);

-- The comments and failed jobs that have become tasks, so that each does so once.
CREATE TABLE feedback (
    flow TEXT NOT NULL REFERENCES flows,
    repo TEXT NOT NULL,
    key TEXT NOT NULL,
    pull INTEGER NOT NULL,
    task TEXT NOT NULL REFERENCES tasks (id),
    owes_reply INTEGER NOT NULL,
    PRIMARY KEY (flow, repo, key)
);
