//! Keeps track of a proxy's sockets, so that they can all be closed when its job ends.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// The sockets that are in use, or `None` once they have been closed.
pub(super) struct Sockets(Mutex<Option<Vec<Weak<TcpStream>>>>);

impl Sockets {
    pub fn new() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }

    /// Tracks `stream` for as long as the result is kept. It fails if the job has ended.
    pub fn track(&self, stream: TcpStream) -> io::Result<Arc<TcpStream>> {
        let mut sockets = self.0.lock();
        let Some(sockets) = &mut *sockets else {
            return Err(io::ErrorKind::ConnectionAborted.into());
        };
        let stream = Arc::new(stream);
        sockets.retain(|socket| socket.strong_count() > 0);
        sockets.push(Arc::downgrade(&stream));
        Ok(stream)
    }

    /// Shuts every socket down, which wakes the threads that wait for them.
    pub fn close_all(&self) {
        for socket in self.0.lock().take().unwrap_or_default() {
            if let Some(socket) = socket.upgrade() {
                let _ = socket.shutdown(Shutdown::Both);
            }
        }
    }
}
