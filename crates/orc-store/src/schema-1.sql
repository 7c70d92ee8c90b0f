CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO meta VALUES ('id', lower(hex(randomblob(5))));

-- The last number given out for each kind of id. Numbers are never reused.
CREATE TABLE counters (prefix TEXT PRIMARY KEY, last INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE bases (repo TEXT PRIMARY KEY, branch TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE flows (
    id TEXT PRIMARY KEY,
    branch TEXT NOT NULL,
    -- What a collision added to the name that was asked for.
    suffix TEXT,
    folder TEXT NOT NULL,
    status TEXT NOT NULL,
    phase TEXT NOT NULL,
    -- The process that is making its branches and worktrees. Until that is done, the flow is only an intent.
    starter TEXT,
    title TEXT,
    plan TEXT,
    -- The file that the plan came from, and what that held when it was last read.
    plan_source TEXT,
    source_text TEXT,
    context TEXT NOT NULL,
    contract TEXT,
    contract_hash TEXT,
    -- The last event that its views show.
    viewed INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL
);

CREATE TABLE flow_repos (
    flow TEXT NOT NULL REFERENCES flows ON DELETE CASCADE,
    repo TEXT NOT NULL,
    position INTEGER NOT NULL,
    branch TEXT NOT NULL,
    base TEXT NOT NULL,
    -- From the root of the workspace, which may move.
    worktree TEXT NOT NULL,
    start TEXT NOT NULL,
    -- Where the branch was before the flow, if it existed.
    adopted TEXT,
    -- The head of the branch when it last landed.
    landed TEXT,
    reverted INTEGER NOT NULL DEFAULT 0,
    cleaned INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (flow, repo)
);

CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    title TEXT NOT NULL,
    description TEXT NOT NULL,
    acceptance TEXT NOT NULL,
    touchpoints TEXT NOT NULL,
    priority INTEGER NOT NULL,
    repo TEXT,
    flow TEXT REFERENCES flows,
    slice INTEGER,
    parent TEXT REFERENCES tasks (id),
    agent TEXT,
    -- The branch that it lands on outside a flow, where that is not its repo's base.
    base TEXT,
    metadata TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'open',
    resolution TEXT,
    attention_code TEXT,
    attention_message TEXT,
    -- Whether a dependency holds it back. Kept up to date so that finding ready tasks reads only those.
    waiting INTEGER NOT NULL DEFAULT 0,
    owner TEXT,
    lease TEXT,
    -- The attempts that count, and how many there were when a person last sent the task back.
    attempts INTEGER NOT NULL DEFAULT 0,
    attempts_before INTEGER NOT NULL DEFAULT 0,
    -- Its latest work, and what the next lease does with it.
    patch_set TEXT,
    next_step TEXT NOT NULL DEFAULT 'work',
    -- The interrupted attempt that the next one continues.
    continues TEXT,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL
);
CREATE INDEX tasks_ready ON tasks (priority, seq) WHERE status = 'open' AND waiting = 0 AND attention_code IS NULL;
CREATE INDEX tasks_status ON tasks (status);
CREATE INDEX tasks_continues ON tasks (continues) WHERE continues IS NOT NULL;
CREATE INDEX tasks_held ON tasks (seq) WHERE attention_code IS NOT NULL;
CREATE INDEX tasks_flow ON tasks (flow) WHERE flow IS NOT NULL;
CREATE INDEX tasks_parent ON tasks (parent) WHERE parent IS NOT NULL;

CREATE TABLE edges (
    task TEXT NOT NULL REFERENCES tasks (id),
    depends_on TEXT NOT NULL,
    kind TEXT NOT NULL DEFAULT 'blocks',
    UNIQUE (task, depends_on)
);
CREATE INDEX edges_reverse ON edges (depends_on);

CREATE TABLE notes (task TEXT NOT NULL REFERENCES tasks (id), at TEXT NOT NULL, author TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX notes_task ON notes (task);

CREATE TABLE attempts (
    id TEXT PRIMARY KEY,
    task TEXT NOT NULL REFERENCES tasks (id),
    number INTEGER NOT NULL,
    owner TEXT NOT NULL,
    agent TEXT NOT NULL,
    role TEXT NOT NULL,
    autonomy TEXT NOT NULL,
    slot TEXT,
    base TEXT,
    -- Set while the slot may hold work that is nowhere else.
    unsaved INTEGER NOT NULL,
    session TEXT,
    outcome TEXT,
    input_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    cost_usd REAL,
    started_at TEXT NOT NULL,
    ended_at TEXT
);
CREATE INDEX attempts_task ON attempts (task);
CREATE INDEX attempts_unsettled ON attempts (task) WHERE unsaved OR outcome IS NULL;

CREATE TABLE patch_sets (
    id TEXT PRIMARY KEY,
    task TEXT REFERENCES tasks (id),
    flow TEXT REFERENCES flows,
    attempt TEXT REFERENCES attempts,
    repo TEXT NOT NULL,
    base TEXT NOT NULL,
    head TEXT NOT NULL,
    files TEXT NOT NULL,
    summary TEXT NOT NULL,
    checks TEXT REFERENCES check_runs,
    created_at TEXT NOT NULL
);
CREATE INDEX patch_sets_task ON patch_sets (task);

CREATE TABLE decisions (
    id TEXT PRIMARY KEY,
    patch_set TEXT NOT NULL REFERENCES patch_sets,
    verdict TEXT NOT NULL,
    author TEXT NOT NULL,
    by_person INTEGER NOT NULL,
    why TEXT NOT NULL,
    at TEXT NOT NULL
);
CREATE INDEX decisions_patch_set ON decisions (patch_set);

CREATE TABLE check_runs (
    id TEXT PRIMARY KEY,
    -- A digest of the trees and of the commands.
    key TEXT NOT NULL,
    passed INTEGER NOT NULL,
    results TEXT NOT NULL,
    owner TEXT NOT NULL,
    at TEXT NOT NULL
);
CREATE INDEX check_runs_key ON check_runs (key);

CREATE TABLE saved (
    id TEXT PRIMARY KEY,
    repo TEXT NOT NULL,
    ref TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    task TEXT REFERENCES tasks (id),
    flow TEXT REFERENCES flows,
    reason TEXT NOT NULL,
    has_asides INTEGER NOT NULL,
    at TEXT NOT NULL,
    UNIQUE (repo, ref)
);

CREATE TABLE worktrees (
    id TEXT PRIMARY KEY,
    task TEXT NOT NULL REFERENCES tasks (id),
    -- Whether the task was made for it.
    owns_task INTEGER NOT NULL,
    reference TEXT,
    slot TEXT NOT NULL,
    base TEXT NOT NULL,
    autonomy TEXT NOT NULL,
    cleaned INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL
);
CREATE UNIQUE INDEX worktrees_standing ON worktrees (task) WHERE NOT cleaned;

-- The gate's journal: a row for each move of a branch, written before the first of a landing's moves is made.
CREATE TABLE moves (
    id INTEGER PRIMARY KEY,
    landing TEXT NOT NULL,
    owner TEXT NOT NULL,
    flow TEXT REFERENCES flows,
    reverts INTEGER NOT NULL,
    repo TEXT NOT NULL,
    branch TEXT NOT NULL,
    is_push INTEGER NOT NULL,
    -- The pull request by whose merge the forge makes the move.
    pull INTEGER,
    old TEXT,
    base TEXT NOT NULL,
    new TEXT NOT NULL,
    checks TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'pending',
    at TEXT NOT NULL
);
CREATE INDEX moves_flow ON moves (flow) WHERE flow IS NOT NULL;
CREATE INDEX moves_pending ON moves (landing) WHERE state = 'pending';

-- What a move carries.
CREATE TABLE cargo (
    move INTEGER NOT NULL REFERENCES moves,
    patch_set TEXT NOT NULL REFERENCES patch_sets,
    decision TEXT NOT NULL REFERENCES decisions,
    commit_id TEXT NOT NULL
);
CREATE INDEX cargo_move ON cargo (move);
CREATE INDEX cargo_patch_set ON cargo (patch_set);

CREATE TABLE events (id INTEGER PRIMARY KEY, at TEXT NOT NULL, task TEXT, flow TEXT, kind TEXT NOT NULL, message TEXT NOT NULL);
CREATE INDEX events_task ON events (task) WHERE task IS NOT NULL;
CREATE INDEX events_flow ON events (flow) WHERE flow IS NOT NULL;
