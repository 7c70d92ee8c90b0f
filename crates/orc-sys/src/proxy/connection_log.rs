//! Collects what a job has reached or was refused.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orc_model::sandbox::Connection;
use parking_lot::Mutex;

use crate::files;

/// How many different connections are kept, so that a job cannot fill orc's memory.
const MAX_CONNECTIONS: usize = 500;

/// The different connections of one job, in the order in which it first tried them. Clones share
/// one list.
#[derive(Clone, Debug, Default)]
pub struct ConnectionLog {
    connections: Arc<Mutex<Vec<Connection>>>,
    refusals_file: Option<PathBuf>,
}

impl ConnectionLog {
    /// Returns a log that also keeps the refused connections in `file`, for another process to read
    /// while the job runs. The file is up to date before the job learns of a refusal.
    pub fn with_refusals_file(file: PathBuf) -> Self {
        let _ = files::remove(&file);
        Self {
            refusals_file: Some(file),
            ..Self::default()
        }
    }

    /// Returns the connections in a file of refusals, which exists only if there are any.
    pub fn read_refusals(file: &Path) -> Vec<Connection> {
        let bytes = std::fs::read(file).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub fn record(&self, connection: Connection) {
        let mut connections = self.connections.lock();
        if connections.len() == MAX_CONNECTIONS || connections.contains(&connection) {
            return;
        }
        let is_refused = |connection: &Connection| connection.missing_rule().is_some();
        let is_new_refusal = is_refused(&connection);
        connections.push(connection);
        if let Some(file) = &self.refusals_file
            && is_new_refusal
        {
            let refused: Vec<_> = connections.iter().filter(|it| is_refused(it)).collect();
            // The job is refused either way, and its log still names the host.
            let _ = files::replace(file, serde_json::json!(refused).to_string());
        }
    }

    pub fn all(&self) -> Vec<Connection> {
        self.connections.lock().clone()
    }
}
