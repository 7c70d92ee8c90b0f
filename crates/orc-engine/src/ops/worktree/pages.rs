//! Cuts a file or a diff into pages that split no character.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use orc_model::error::{Code, Error, Result};
use orc_model::limits;
use orc_model::limits::Limit;
use orc_model::names::PatchSetId;
use orc_sys::files::IoContext;

/// A character has at most this many bytes, so a page of this size always makes progress.
const MAX_UTF8_LENGTH: usize = 4;

/// Which page of a text a client asks for. The default is the first, at full size.
#[derive(Debug, Default)]
pub struct TextPage {
    /// The `next_cursor` of the page before; empty for the first page.
    pub cursor: Option<String>,
    /// The size of the page in bytes.
    pub limit: Option<usize>,
}

/// A part of a patch set's diff, and of its list of files.
pub(super) struct DiffPage {
    pub text: String,
    pub files: Vec<String>,
    /// Whether `text` is less than the whole diff.
    pub is_partial: bool,
    pub next_cursor: Option<String>,
}

/// Returns the error for a cursor that orc did not issue for this request.
pub fn bad_cursor(cursor: &str) -> Error {
    Error::usage(
        Code::InvalidParams,
        format!("`{cursor:.100}` is not a cursor of this answer"),
    )
    .hint("pass the `next_cursor` of the page before, or an empty `cursor` to start again")
}

impl TextPage {
    /// Returns whether the client passed a cursor or a page size.
    pub(super) fn is_asked_for(&self) -> bool {
        self.cursor.is_some() || self.limit.is_some()
    }

    fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref().filter(|cursor| !cursor.is_empty())
    }

    /// Returns the size of the page in bytes, which is at most `limit`.
    fn size(&self, limit: Limit) -> usize {
        let requested = self.limit.unwrap_or(limit.max);
        requested.clamp(MAX_UTF8_LENGTH, limit.max)
    }

    /// Reads this page of the file and no more. Returns its bytes, and the cursor of the next page.
    pub(super) fn of_file(&self, path: &Path) -> Result<(Vec<u8>, Option<String>)> {
        let start: u32 = match self.cursor() {
            Some(cursor) => cursor.parse().map_err(|_| bad_cursor(cursor))?,
            None => 0,
        };
        let size = self.size(limits::MCP_FILE_PAGE);
        let mut bytes = Vec::new();
        let mut file = File::open(path).at("read", path)?;
        file.seek(SeekFrom::Start(start.into())).at("read", path)?;
        file.take(size as u64 + 1)
            .read_to_end(&mut bytes)
            .at("read", path)?;
        let length = page_length(&bytes, size);
        let next_cursor = if length < bytes.len() {
            Some((start as usize + length).to_string())
        } else {
            None
        };
        bytes.truncate(length);
        Ok((bytes, next_cursor))
    }

    /// Returns this page of a diff. The cursor names the patch set, so that pages of two different
    /// diffs are never joined.
    pub(super) fn of_diff(
        &self,
        id: &PatchSetId,
        diff: &[u8],
        files: &[String],
    ) -> Result<DiffPage> {
        let (byte, file) = match self.cursor() {
            Some(cursor) => parse_diff_cursor(cursor, id).ok_or_else(|| bad_cursor(cursor))?,
            None => (0, 0),
        };
        let rest = diff.get(byte..).unwrap_or_default();
        let more_files = files.get(file..).unwrap_or_default();
        let length = page_length(rest, self.size(limits::MCP_DIFF_PAGE));
        let count = more_files.len().min(limits::MCP_PAGE.max);
        let has_more = length < rest.len() || count < more_files.len();
        Ok(DiffPage {
            text: String::from_utf8_lossy(&rest[..length]).into_owned(),
            files: more_files[..count].to_vec(),
            is_partial: length < diff.len(),
            next_cursor: if has_more {
                Some(format!("{id}:{}:{}", byte + length, file + count))
            } else {
                None
            },
        })
    }
}

/// Returns the offsets into the diff and into the list of files, if the cursor is one of this patch
/// set.
fn parse_diff_cursor(cursor: &str, id: &PatchSetId) -> Option<(usize, usize)> {
    let (byte, file) = cursor.strip_prefix(&format!("{id}:"))?.split_once(':')?;
    Some((byte.parse().ok()?, file.parse().ok()?))
}

/// Returns how many of the first `size` bytes to take, so that the next page starts with a whole
/// character.
fn page_length(bytes: &[u8], size: usize) -> usize {
    if bytes.len() <= size {
        return bytes.len();
    }
    let starts_a_character = |index: &usize| bytes[*index] & 0xc0 != 0x80;
    (size + 1 - MAX_UTF8_LENGTH..=size)
        .rev()
        .find(starts_a_character)
        .unwrap_or(size)
}
