//! Cuts a stream into lines of bounded length.

pub(super) const MAX_LINE: usize = crate::limits::AGENT_EVENT.max;

pub(super) enum Line<'a> {
    Whole(&'a [u8]),
    TooLong,
}

/// Holds the start of a line until its end arrives.
#[derive(Default)]
pub(super) struct LineBuffer {
    partial: Vec<u8>,
    too_long: bool,
}

impl LineBuffer {
    /// Calls `on_line` for each line that `bytes` completes, except empty ones.
    pub(super) fn push(&mut self, mut bytes: &[u8], mut on_line: impl FnMut(Line<'_>)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.append(&bytes[..end]);
            self.flush(&mut on_line);
            bytes = &bytes[end + 1..];
        }
        self.append(bytes);
    }

    /// Calls `on_line` for a last line that has no line break.
    pub(super) fn finish(mut self, on_line: impl FnMut(Line<'_>)) {
        self.flush(on_line);
    }

    fn append(&mut self, bytes: &[u8]) {
        if self.partial.len() + bytes.len() > MAX_LINE {
            self.too_long = true;
        }
        if !self.too_long {
            self.partial.extend_from_slice(bytes);
        }
    }

    fn flush(&mut self, mut on_line: impl FnMut(Line<'_>)) {
        if self.too_long {
            on_line(Line::TooLong);
        } else if !self.partial.is_empty() {
            on_line(Line::Whole(&self.partial));
        }
        self.partial.clear();
        self.too_long = false;
    }
}
