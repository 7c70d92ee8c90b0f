//! Reads and writes the formats of output and input that many git commands share.

use std::ffi::OsStr;
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use orc_model::names::Oid;

/// Returns the output of a command as text, without its final newlines.
pub fn trimmed_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes)
        .trim_end_matches('\n')
        .to_owned()
}

/// Splits the output of a command that was given `-z`, and skips empty fields.
pub fn nul_fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split(|byte| *byte == 0)
        .filter(|field| !field.is_empty())
}

/// Ends each item with a NUL, as git reads them with `-z --stdin`.
pub fn nul_terminated(items: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for item in items {
        bytes.extend(item.as_ref().as_bytes());
        bytes.push(0);
    }
    bytes
}

/// Ends each item with a newline.
pub fn one_per_line(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}

/// Makes a path of bytes, which need not be UTF-8.
pub fn to_path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Returns whether `text` is a full object id, as opposed to a revision such as `id^`.
pub fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Returns the subcommand of a git command line whose arguments are separated by NULs, as in
/// `/proc/<pid>/cmdline`. For an alias, git starts a second process with the real subcommand.
pub fn subcommand(command_line: &[u8]) -> Option<&str> {
    /// The options before the subcommand whose value is the next argument.
    const OPTIONS_WITH_VALUE: &[&str] = &[
        "-c",
        "-C",
        "--git-dir",
        "--work-tree",
        "--namespace",
        "--config-env",
    ];

    let mut arguments = command_line.split(|byte| *byte == 0);
    if to_path(arguments.next()?).file_name()? != "git" {
        return None;
    }
    while let Some(argument) = arguments.next() {
        if OPTIONS_WITH_VALUE
            .iter()
            .any(|option| option.as_bytes() == argument)
        {
            arguments.next();
        } else if !argument.starts_with(b"-") {
            return str::from_utf8(argument).ok();
        }
    }
    None
}

/// Parses lines of the form `<object id> <text>`.
pub fn ids_with_text(listing: &str) -> Vec<(Oid, String)> {
    listing
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(id, text)| (Oid::new(id), text.to_owned()))
        .collect()
}

/// A record of `git ls-tree -z` or `git ls-files -z --stage`: some words, a tab, and a path.
#[derive(Debug, PartialEq, Eq)]
pub struct FileRecord<'a> {
    pub words: Vec<&'a str>,
    pub path: PathBuf,
}

/// Splits the `-z` output of `git ls-tree` or `git ls-files --stage` into records, each of which is
/// some words, a tab and a path.
pub fn file_records(listing: &[u8]) -> impl Iterator<Item = FileRecord<'_>> {
    nul_fields(listing).filter_map(|field| {
        let tab = field.iter().position(|byte| *byte == b'\t')?;
        let words = str::from_utf8(&field[..tab]).ok()?;
        Some(FileRecord {
            words: words.split_whitespace().collect(),
            path: to_path(&field[tab + 1..]),
        })
    })
}

/// Returns the values that `git check-attr -z` prints. Each answer is a path, the attribute's name
/// and its value.
pub fn attribute_values(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|byte| *byte == 0).skip(2).step_by(3)
}

/// Returns the path in an entry of `git status --porcelain -z`, which follows the two status
/// letters and a space.
pub fn status_path(entry: &[u8]) -> Option<PathBuf> {
    entry.get(3..).map(to_path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_record_keeps_tabs_and_odd_bytes_in_its_path() {
        let records: Vec<_> =
            file_records(b"100644 blob abc     12\ta\tb \xff\0no tab\0").collect();
        let expected = FileRecord {
            words: vec!["100644", "blob", "abc", "12"],
            path: to_path(b"a\tb \xff"),
        };
        assert_eq!(records, [expected]);
    }

    #[test]
    fn an_empty_attribute_value_does_not_shift_the_next_answer() {
        let values: Vec<_> = attribute_values(b"a\0filter\0\0b\0filter\0lfs\0").collect();
        assert_eq!(values, [&b""[..], b"lfs"]);
    }

    #[test]
    fn the_subcommand_follows_gits_own_options() {
        assert_eq!(
            subcommand(b"/usr/bin/git\0-C\0log\0--no-pager\0switch\0main\0"),
            Some("switch")
        );
        assert_eq!(subcommand(b"git\0--config-env\0a.b=C\0log\0"), Some("log"));
        assert_eq!(subcommand(b"git\0log\0--grep\0checkout\0"), Some("log"));
        assert_eq!(subcommand(b"vim\0switch\0"), None);
        assert_eq!(subcommand(b""), None);
    }

    #[test]
    fn a_revision_is_not_an_object_id() {
        assert!(is_object_id(&"a".repeat(40)));
        assert!(is_object_id(&"a".repeat(64)));
        assert!(!is_object_id(&format!("{}^", "a".repeat(39))));
    }
}
