-- Whether the task's author allows it to change what the existing tests expect.
ALTER TABLE tasks ADD COLUMN changes_tests INTEGER NOT NULL DEFAULT 0;

-- What is known about the patch set's tests, as JSON.
ALTER TABLE patch_sets ADD COLUMN evidence TEXT NOT NULL DEFAULT 'null';

-- The patch set's evidence as it was when the decision was made. Only that can have been accepted.
ALTER TABLE decisions ADD COLUMN evidence TEXT NOT NULL DEFAULT 'null';

-- Whether the run has had a row in `test_reports`. Once that is gone, the run cannot be reused.
ALTER TABLE check_runs ADD COLUMN has_reports INTEGER NOT NULL DEFAULT 0;

-- The result of each test in the latest runs: a JSON list with a report for each check.
CREATE TABLE test_reports (id INTEGER PRIMARY KEY, run TEXT NOT NULL UNIQUE REFERENCES check_runs, reports TEXT NOT NULL);

-- The repo is empty for the checks across repos.
CREATE TABLE flaky_tests (
    repo TEXT NOT NULL,
    test TEXT NOT NULL,
    count INTEGER NOT NULL,
    last_at TEXT NOT NULL,
    PRIMARY KEY (repo, test)
) WITHOUT ROWID;

-- What is known about the tests of a whole flow in one repo.
CREATE TABLE flow_evidence (
    flow TEXT NOT NULL REFERENCES flows ON DELETE CASCADE,
    repo TEXT NOT NULL,
    evidence TEXT NOT NULL DEFAULT 'null',
    -- The commit of the flow's branch up to which a person has accepted all changes to tests.
    accepted_up_to TEXT,
    PRIMARY KEY (flow, repo)
) WITHOUT ROWID;
