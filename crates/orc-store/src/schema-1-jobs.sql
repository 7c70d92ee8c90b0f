-- A job on a cluster, written before it is submitted and deleted once it has been purged.
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    -- The attempt's id, or the key of the checks.
    purpose TEXT NOT NULL,
    owner TEXT NOT NULL,
    secret TEXT NOT NULL
);
