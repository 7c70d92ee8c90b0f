-- How far a flow is to be taken, and how far it has come. It has its id before it has a row in `flows`.
CREATE TABLE courses (
    id TEXT PRIMARY KEY,
    checkpoint TEXT NOT NULL,
    state TEXT NOT NULL
);

ALTER TABLE tasks ADD COLUMN duty TEXT NOT NULL DEFAULT '"implement"';
