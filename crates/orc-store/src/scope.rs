//! Restricts a query of tasks to a [`Scope`].

use orc_model::names::FlowId;
use orc_model::records::Scope;

use crate::row::to_json;

/// The condition that a row of `tasks` is in the scope that [`scope_params`] binds to `?1`, `?2`
/// and `?3`. A scope that names a task includes its descendants.
pub(crate) const IN_SCOPE: &str = "
    (?1 IS NULL OR id IN (
        WITH RECURSIVE named (id) AS (
            SELECT value FROM json_each(?1)
            UNION SELECT child.id FROM tasks child JOIN named ON child.parent = named.id)
        SELECT id FROM named))
    AND (?2 IS NULL OR flow = ?2)
    AND (?3 IS NULL OR repo IN (SELECT value FROM json_each(?3)))";

/// Returns the parameters of [`IN_SCOPE`]. A `None` puts no limit on the tasks, flow or repos.
pub(crate) fn scope_params(scope: &Scope) -> [Option<String>; 3] {
    [
        scope.tasks.as_ref().map(to_json),
        scope.flow.as_ref().map(FlowId::to_string),
        scope.repos.as_ref().map(to_json),
    ]
}

/// Repeats the scope's flow as a plain condition, for which SQLite can use its index.
pub(crate) fn indexed_flow_condition(scope: &Scope) -> &'static str {
    match scope.flow {
        Some(_) => "flow = ?2",
        None => "TRUE",
    }
}
