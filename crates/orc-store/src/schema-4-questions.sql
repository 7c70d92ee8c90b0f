-- The questions that workers have asked, and their answers.
CREATE TABLE questions (
    task TEXT NOT NULL REFERENCES tasks (id),
    text TEXT NOT NULL,
    answer TEXT,
    answered_by TEXT
);
CREATE INDEX questions_task ON questions (task);
