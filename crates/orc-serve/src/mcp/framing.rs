//! Cuts a stream into messages, in bounded memory: one a line, or one pretty-printed over several.

use std::io::{BufRead, ErrorKind};

pub const MAX_MESSAGE: usize = orc_model::limits::MCP_MESSAGE.max;
const MAX_OUTLINE: usize = 4 << 10;

#[derive(Default)]
pub struct Frame {
    /// Cut short if it is oversized.
    pub bytes: Vec<u8>,
    pub is_oversized: bool,
    /// The message with all that is nested left out, so that even an oversized one can be answered by its id.
    pub outline: Vec<u8>,
    depth: isize,
    in_string: bool,
    is_escaped: bool,
    has_more_lines: bool,
    last: u8,
}

impl Frame {
    /// `None` at the end of the input.
    pub fn read(input: &mut impl BufRead) -> Option<Self> {
        let mut frame = Self::default();
        loop {
            let bytes = match input.fill_buf() {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Ok([]) | Err(_) => return (!frame.bytes.is_empty()).then_some(frame),
                Ok(bytes) => bytes,
            };
            let taken = bytes.iter().take_while(|byte| frame.take(**byte)).count();
            let is_complete = taken < bytes.len();
            input.consume(taken);
            if is_complete {
                return Some(frame);
            }
        }
    }

    /// Adds `byte`, unless the message ends before it. A broken message must not swallow the ones that follow, so
    /// only a first line that ends as a pretty-printer's does is continued, and a `{` in the margin starts anew.
    fn take(&mut self, byte: u8) -> bool {
        if self.bytes.is_empty() && byte.is_ascii_whitespace() {
            return true;
        } else if byte == b'{' && self.last == b'\n' {
            return false;
        } else if byte == b'\n' {
            self.has_more_lines = self.has_more_lines
                || (!self.is_oversized
                    && matches!(self.bytes.trim_ascii_end().last(), Some(b'{' | b',')));
            if self.depth <= 0 || self.in_string || !self.has_more_lines {
                return false;
            }
        }
        let before = self.depth;
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = self.in_string,
            b'"' => self.in_string = !self.in_string,
            b'{' | b'[' if !self.in_string => self.depth += 1,
            b'}' | b']' if !self.in_string => self.depth -= 1,
            _ => {}
        }
        if before.min(self.depth) <= 1 && self.outline.len() < MAX_OUTLINE {
            self.outline.push(byte);
        }
        self.is_oversized |= self.bytes.len() == MAX_MESSAGE;
        if !self.is_oversized {
            self.bytes.push(byte);
        }
        self.last = byte;
        true
    }
}
