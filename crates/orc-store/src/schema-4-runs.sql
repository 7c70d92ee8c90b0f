-- The start and the end of each process that has worked on the tasks.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    owner TEXT NOT NULL UNIQUE,
    pid INTEGER NOT NULL,
    watch INTEGER NOT NULL,
    state TEXT NOT NULL,
    -- What it waits for while its agent cannot be used, as JSON.
    pause TEXT NOT NULL DEFAULT 'null',
    -- The error that stopped it, as JSON.
    error TEXT NOT NULL DEFAULT 'null',
    started_at TEXT NOT NULL,
    ended_at TEXT
);
