-- The messages of the commits that were made for the patch set, as JSON.
ALTER TABLE patch_sets ADD COLUMN commits TEXT NOT NULL DEFAULT '[]';

-- What the worker's result marker says that it has changed.
ALTER TABLE attempts ADD COLUMN artifact TEXT NOT NULL DEFAULT '';

-- Without this, deleting a run of the checks would read every patch set.
CREATE INDEX patch_sets_checks ON patch_sets (checks) WHERE checks IS NOT NULL;
