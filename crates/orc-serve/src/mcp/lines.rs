//! Reads one message a line from a stream, in bounded memory.

use std::io::{BufRead, ErrorKind};

pub const MAX_MESSAGE: usize = orc_model::limits::MCP_MESSAGE.max;
const MAX_OUTLINE: usize = 4 << 10;

#[derive(Default)]
pub struct Line {
    /// The line without leading whitespace, cut off at [`MAX_MESSAGE`] bytes.
    pub bytes: Vec<u8>,
    pub is_oversized: bool,
    pub outline: Outline,
}

impl Line {
    /// Returns the next line that is not blank, or `None` at the end of the input.
    pub fn read(input: &mut impl BufRead) -> Option<Self> {
        let mut line = Self::default();
        for byte in std::io::Read::bytes(input) {
            match byte {
                Ok(byte) if line.bytes.is_empty() && byte.is_ascii_whitespace() => {}
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(b'\n') | Err(_) => break,
                Ok(byte) => line.push(byte),
            }
        }
        if line.bytes.is_empty() {
            None
        } else {
            Some(line)
        }
    }

    fn push(&mut self, byte: u8) {
        self.outline.push(byte);
        if self.bytes.len() < MAX_MESSAGE {
            self.bytes.push(byte);
        } else {
            self.is_oversized = true;
        }
    }
}

/// A JSON message with its nested objects and arrays emptied.
///
/// The `id` of a request may come after megabytes of `params`. The outline keeps it, so that even
/// an oversized request can be refused by its id.
#[derive(Default)]
pub struct Outline {
    pub bytes: Vec<u8>,
    depth: isize,
    in_string: bool,
    after_backslash: bool,
}

impl Outline {
    /// Appends `byte`, unless it lies inside a nested object or array.
    fn push(&mut self, byte: u8) {
        let depth_before = self.depth;
        self.track_nesting(byte);
        // Taking the lower of the two depths keeps the brackets around a nested value.
        let is_top_level = depth_before.min(self.depth) <= 1;
        if is_top_level && self.bytes.len() < MAX_OUTLINE {
            self.bytes.push(byte);
        }
    }

    /// Updates the depth for `byte`. Brackets inside a string do not count.
    fn track_nesting(&mut self, byte: u8) {
        if self.after_backslash {
            self.after_backslash = false;
            return;
        }
        match byte {
            b'\\' if self.in_string => self.after_backslash = true,
            b'"' => self.in_string = !self.in_string,
            b'{' | b'[' if !self.in_string => self.depth += 1,
            b'}' | b']' if !self.in_string => self.depth -= 1,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blank_lines_are_skipped_and_the_last_line_needs_no_newline() {
        let mut input = "\n \r\n{\n\n  two".as_bytes();
        assert_eq!(Line::read(&mut input).unwrap().bytes, b"{");
        assert_eq!(Line::read(&mut input).unwrap().bytes, b"two");
        assert!(Line::read(&mut input).is_none());
    }

    #[test]
    fn the_outline_keeps_only_the_top_level() {
        let mut input = r#"{"params":{"text":"\"}","list":[1]},"id":9}"#.as_bytes();
        let line = Line::read(&mut input).unwrap();
        assert_eq!(line.outline.bytes, br#"{"params":{},"id":9}"#);
    }
}
