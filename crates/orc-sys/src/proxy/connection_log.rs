//! Collects what a job has reached or was refused.

use std::sync::Arc;

use orc_model::sandbox::Connection;
use parking_lot::Mutex;

/// How many different connections are kept, so that a job cannot fill orc's memory.
const MAX_CONNECTIONS: usize = 500;

/// The different connections of one job, in the order in which it first tried them. Clones share
/// one list.
#[derive(Clone, Debug, Default)]
pub struct ConnectionLog(Arc<Mutex<Vec<Connection>>>);

impl ConnectionLog {
    pub fn record(&self, connection: Connection) {
        let mut connections = self.0.lock();
        if connections.len() < MAX_CONNECTIONS && !connections.contains(&connection) {
            connections.push(connection);
        }
    }

    pub fn all(&self) -> Vec<Connection> {
        self.0.lock().clone()
    }
}
