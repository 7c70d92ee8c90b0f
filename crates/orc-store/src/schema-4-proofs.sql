-- The latest proof of each repo's checks, with the hosts that it has learned, as JSON.
CREATE TABLE proofs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo TEXT NOT NULL UNIQUE,
    -- A digest of the configuration that was proved.
    key TEXT NOT NULL,
    proof TEXT NOT NULL,
    owner TEXT NOT NULL,
    at TEXT NOT NULL
);

-- The tasks that a failed proof has stopped, each with the message that it was held with.
CREATE TABLE waiting_for_proof (task TEXT PRIMARY KEY, message TEXT NOT NULL) WITHOUT ROWID;
