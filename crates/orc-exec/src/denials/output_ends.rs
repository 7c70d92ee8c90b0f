//! Keeps the start and the end of a job's output, in constant memory.

/// How many bytes are kept of the start, and at least of the end.
const KEPT_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct OutputEnds {
    start: Vec<u8>,
    end: Vec<u8>,
}

impl OutputEnds {
    pub fn push(&mut self, bytes: &[u8]) {
        let room = (KEPT_BYTES - self.start.len()).min(bytes.len());
        let (first, rest) = bytes.split_at(room);
        self.start.extend_from_slice(first);
        self.end.extend_from_slice(rest);
        if self.end.len() > 2 * KEPT_BYTES {
            self.end.drain(..self.end.len() - KEPT_BYTES);
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&[&self.start[..], &self.end].concat()).into_owned()
    }
}
