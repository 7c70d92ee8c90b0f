-- The conflict that the task has to have reworked, as JSON.
ALTER TABLE tasks ADD COLUMN conflict TEXT;
CREATE INDEX tasks_conflict ON tasks (seq) WHERE conflict IS NOT NULL;

-- How often its finished work has conflicted since a person last sent it back.
ALTER TABLE tasks ADD COLUMN conflict_count INTEGER NOT NULL DEFAULT 0;

-- The process that is reworking the conflict or landing the result, while the task has the turn.
ALTER TABLE tasks ADD COLUMN turn_owner TEXT;
CREATE INDEX tasks_turn ON tasks (seq) WHERE turn_owner IS NOT NULL;
