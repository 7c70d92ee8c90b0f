//! The output of a worker or a check: capped on disk, and in constant memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use orc_model::error::Result;

use crate::files;
use crate::files::IoContext;
use crate::progress::Watch;

/// A log keeps this much from the start, and `TAIL` from the end.
const HEAD: usize = 8 << 20;
const TAIL: usize = 128 << 10;

pub struct Log<'a> {
    path: PathBuf,
    file: File,
    seen: usize,
    tail: VecDeque<u8>,
    fault: std::io::Result<()>,
    watch: Watch<'a>,
}

impl<'a> Log<'a> {
    pub fn create(path: &Path, watch: Watch<'a>) -> Result<Self> {
        files::create_parent(path)?;
        let file = File::create(path).at("create", path)?;
        Ok(Self {
            path: path.into(),
            file,
            seen: 0,
            tail: VecDeque::new(),
            fault: Ok(()),
            watch,
        })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let room = HEAD.saturating_sub(self.seen).min(bytes.len());
        if room > 0 && self.fault.is_ok() {
            self.fault = self.file.write_all(&bytes[..room]);
        }
        self.seen += bytes.len();
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        let recent = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(400)..]);
        if let Some(line) = recent
            .rsplit(['\n', '\r'])
            .find(|line| !line.trim().is_empty())
        {
            self.watch.output(line);
        }
    }

    /// As much of the end of the output as is at hand, unchanged, and whether more came before it.
    pub fn tail(&mut self) -> (String, bool) {
        (
            String::from_utf8_lossy(self.tail.make_contiguous()).into_owned(),
            self.seen > TAIL,
        )
    }

    /// The end of the output as plain text, of at most `bytes`.
    pub fn last(&self, bytes: usize) -> String {
        let end: Vec<u8> = self
            .tail
            .iter()
            .skip(self.tail.len().saturating_sub(bytes))
            .copied()
            .collect();
        let text = orc_model::text::plain(&String::from_utf8_lossy(&end));
        match text.split_once('\n') {
            Some((_, whole_lines)) if self.seen > bytes && !whole_lines.trim().is_empty() => {
                format!("[…]\n{}", whole_lines.trim_end())
            }
            _ => text.trim_end().to_owned(),
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.fault.at("write", &self.path)?;
        let beyond = self.seen.saturating_sub(HEAD);
        if beyond > TAIL {
            write!(
                self.file,
                "\n[orc: {} bytes of output left out]\n",
                beyond - TAIL
            )
            .at("write", &self.path)?;
        }
        let tail = self.tail.make_contiguous();
        self.file
            .write_all(&tail[tail.len().saturating_sub(beyond)..])
            .at("write", &self.path)
    }
}
