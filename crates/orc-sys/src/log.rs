//! Writes the output of a worker or a check to a file of limited size, in constant memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use orc_model::error::Result;

use crate::files::{self, IoContext};
use crate::progress::Watch;

/// A log keeps this many bytes from the start of the output.
const HEAD_BYTES: usize = 8 << 20;

/// A log keeps this many bytes from the end of the output.
const TAIL_BYTES: usize = 128 << 10;

/// The latest line, for the progress display, is looked for in this many bytes.
const RECENT_BYTES: usize = 400;

/// A log file that keeps the start and the end of a program's output.
///
/// The start is written as it arrives. The end is kept in memory until [`finish`](Self::finish).
pub struct Log<'a> {
    path: PathBuf,
    file: File,
    total_bytes: usize,
    tail: VecDeque<u8>,
    /// The first failure to write, which [`finish`](Self::finish) reports.
    write_result: io::Result<()>,
    watch: Watch<'a>,
}

impl<'a> Log<'a> {
    /// Creates or empties the log file at `path`. Call [`finish`](Self::finish) at the end, or a
    /// long output loses its last part.
    pub fn create(path: &Path, watch: Watch<'a>) -> Result<Self> {
        files::create_parent(path)?;
        Ok(Self {
            path: path.into(),
            file: File::create(path).at("create", path)?,
            total_bytes: 0,
            tail: VecDeque::new(),
            write_result: Ok(()),
            watch,
        })
    }

    /// Adds output, and reports its last line as progress.
    pub fn push(&mut self, bytes: &[u8]) {
        let room = HEAD_BYTES.saturating_sub(self.total_bytes).min(bytes.len());
        if room > 0 && self.write_result.is_ok() {
            self.write_result = self.file.write_all(&bytes[..room]);
        }
        self.total_bytes += bytes.len();

        self.tail.extend(last_bytes(bytes, TAIL_BYTES));
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);

        let recent = String::from_utf8_lossy(last_bytes(bytes, RECENT_BYTES));
        let mut lines = recent.rsplit(['\n', '\r']);
        if let Some(line) = lines.find(|line| !line.trim().is_empty()) {
            self.watch.output(line);
        }
    }

    /// Adds words of orc's own, which are no progress of the program.
    pub fn push_remark(&mut self, text: &str) {
        let watch = self.watch;
        self.watch.observer = &|_| {};
        self.push(text.as_bytes());
        self.watch = watch;
    }

    /// Returns the end of the output that is in memory, unchanged, and whether more came before it.
    pub fn tail(&mut self) -> (String, bool) {
        let text = String::from_utf8_lossy(self.tail.make_contiguous());
        (text.into_owned(), self.total_bytes > TAIL_BYTES)
    }

    /// Returns up to `bytes` from the end of the output as plain text, in whole lines if possible.
    pub fn last(&self, bytes: usize) -> String {
        let start = self.tail.len().saturating_sub(bytes);
        let end: Vec<u8> = self.tail.range(start..).copied().collect();
        let text = orc_model::text::plain(&String::from_utf8_lossy(&end));
        if self.total_bytes > bytes
            && let Some((_, whole_lines)) = text.split_once('\n')
            && !whole_lines.trim().is_empty()
        {
            return format!("[…]\n{}", whole_lines.trim_end());
        }
        text.trim_end().to_owned()
    }

    /// Appends the end of the output to the file, if that does not have it yet.
    pub fn finish(mut self) -> Result<()> {
        self.write_result.at("write", &self.path)?;
        let unwritten = self.total_bytes.saturating_sub(HEAD_BYTES);
        if unwritten > TAIL_BYTES {
            let notice = format!(
                "\n[orc: {} bytes of output left out]\n",
                unwritten - TAIL_BYTES
            );
            let written = self.file.write_all(notice.as_bytes());
            written.at("write", &self.path)?;
        }
        let rest = last_bytes(self.tail.make_contiguous(), unwritten);
        self.file.write_all(rest).at("write", &self.path)
    }
}

/// Returns the last `count` of `bytes`, or all of them if there are fewer.
fn last_bytes(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(count)..]
}
