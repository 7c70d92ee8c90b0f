//! Gathers a backlog as it arrives, and stops at the first line or total that is over its limit.

use crate::json_file::Fault;
use crate::limits;

#[derive(Debug, Default)]
pub struct BacklogBuffer {
    bytes: Vec<u8>,
    /// Where the unfinished line starts.
    line_start: usize,
}

impl BacklogBuffer {
    /// Appends `chunk`, or fails if that takes a line or the whole backlog over its limit.
    pub fn push(&mut self, chunk: &[u8]) -> Result<(), Fault> {
        // A piece that ends in a line break is the end of a line, and the last piece may be the
        // start of one.
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let ends_line = matches!(piece.last(), Some(b'\n' | b'\r'));
            let size = self.bytes.len() + piece.len();
            let line_length = size - self.line_start - usize::from(ends_line);
            if line_length > limits::BEADS_LINE.max {
                return Err(self.fault(limits::BEADS_LINE.exceeded_by("the line")));
            }
            if size > limits::BEADS_FILE.max {
                return Err(self.fault(limits::BEADS_FILE.exceeded_by("the backlog")));
            }
            self.bytes.extend_from_slice(piece);
            if ends_line {
                self.line_start = size;
            }
        }
        Ok(())
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    fn fault(&self, message: String) -> Fault {
        Fault {
            line: memchr::memchr_iter(b'\n', &self.bytes).count() + 1,
            message,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_may_be_as_long_as_its_limit_and_no_longer() {
        let mut buffer = BacklogBuffer::default();
        let longest = vec![b'x'; limits::BEADS_LINE.max];
        for chunk in [&longest[..], b"\r\n", &longest] {
            buffer.push(chunk).unwrap();
        }
        assert_eq!(
            buffer.push(b"x\n"),
            Err(Fault {
                line: 2,
                message: "the line is over the limit of 4 MiB".into()
            })
        );
    }
}
