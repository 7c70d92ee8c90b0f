//! Cutting a stream into lines of bounded length.

pub(super) const MAX_LINE: usize = crate::limits::AGENT_EVENT.max;

pub(super) enum Line<'a> {
    Whole(&'a [u8]),
    TooLong,
}

#[derive(Default)]
pub(super) struct Lines {
    partial: Vec<u8>,
    too_long: bool,
}

impl Lines {
    pub(super) fn push(&mut self, mut bytes: &[u8], mut each: impl FnMut(Line<'_>)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.extend(&bytes[..end]);
            self.flush(&mut each);
            bytes = &bytes[end + 1..];
        }
        self.extend(bytes);
    }

    pub(super) fn finish(mut self, each: impl FnMut(Line<'_>)) {
        self.flush(each);
    }

    fn extend(&mut self, bytes: &[u8]) {
        self.too_long |= self.partial.len() + bytes.len() > MAX_LINE;
        if !self.too_long {
            self.partial.extend_from_slice(bytes);
        }
    }

    fn flush(&mut self, mut each: impl FnMut(Line<'_>)) {
        if std::mem::take(&mut self.too_long) {
            each(Line::TooLong);
        } else if !self.partial.is_empty() {
            each(Line::Whole(&self.partial));
        }
        self.partial.clear();
    }
}
