//! Infers the paths and sockets that a job was refused, from the errors that it has printed.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use orc_model::sandbox::{Denial, DenialKind, has_any};
use orc_sys::files::without_dots;
use orc_sys::sandbox::Rules;
use rustix::fs::{Access, access};

const READ_ONLY: &[&str] = &["erofs", "read-only file system", "readonly database"];

const FORBIDDEN: &[&str] = &[
    "access denied",
    "accessdenied",
    "eacces",
    "eperm",
    "not writable",
    "operation not permitted",
    "permission denied",
    "permissiondenied",
];

/// A hidden path looks as if it were missing.
const MISSING: &[&str] = &[
    "can't open",
    "cannot connect",
    "cannot find",
    "cannot open",
    "could not find",
    "directory nonexistent",
    "does not exist",
    "enoent",
    "no such file",
    "nosuchfile",
    "not found",
    "notfound",
];

/// The words by which an error shows that the job was writing.
const WRITING: &[&str] = &["creat", "mkdir", "remove", "touch", "writ"];

/// The calls that show the same in a stack trace, where the error itself does not.
const WRITING_CALLS: &[&str] = &[
    "\"w\"",
    "'w'",
    "\"wb\"",
    "'wb'",
    "appendfile",
    "mkdir",
    "writefile",
];

/// How many lines of a stack trace are searched for those calls, on each side of an error.
const LINES_OF_TRACE: usize = 2;

const MAKING_FOLDER: &[&str] = &["create dir", "mkdir"];

/// Some programs name the path up to this many lines before the error, as cargo does.
const LINES_BEFORE_ERROR: usize = 2;

/// How many errors are examined, since each costs several system calls.
const MAX_ERRORS: usize = 200;

/// What an error says of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Complaint {
    ReadOnly,
    Forbidden,
    Missing,
    /// The path is missing, and the stack trace shows that the job was writing it.
    MissingOnWrite,
}

impl Complaint {
    fn in_line(line: &str) -> Option<Self> {
        if has_any(line, READ_ONLY) {
            Some(Self::ReadOnly)
        } else if has_any(line, FORBIDDEN) {
            Some(Self::Forbidden)
        } else if has_any(line, MISSING) {
            Some(Self::Missing)
        } else {
            None
        }
    }

    /// Reads the line at `index`, with the stack trace around it.
    fn at(lines: &[&str], index: usize) -> Option<Self> {
        let complaint = Self::in_line(lines[index])?;
        let end = lines.len().min(index + LINES_OF_TRACE + 1);
        let trace = &lines[index.saturating_sub(LINES_OF_TRACE)..end];
        if complaint == Self::Missing && trace.iter().any(|line| has_any(line, WRITING_CALLS)) {
            return Some(Self::MissingOnWrite);
        }
        Some(complaint)
    }
}

/// Cuts off the `script: 3: ` or `script: line 3: ` with which a shell says where an error
/// happened. The script itself was not refused.
fn without_script_location(line: &str) -> &str {
    let mut parts = line.splitn(3, ": ").skip(1);
    match (parts.next(), parts.next()) {
        (Some(place), Some(error)) if place.trim_start_matches("line ").parse::<u32>().is_ok() => {
            error
        }
        _ => line,
    }
}

/// The files as one job sees them.
pub(super) struct JobView<'a> {
    pub rules: &'a Rules,
    /// The job's slot. What is refused inside it is refused by design, and no setting helps.
    pub slot: &'a Path,
    pub job_home: Option<&'a Path>,
    pub user_home: Option<&'a Path>,
}

impl JobView<'_> {
    /// Returns the paths that the errors among `lines` name, that the rules refuse, and that orc
    /// itself can use.
    pub fn refused(&self, lines: &[&str], command: &str) -> Vec<Denial> {
        let errors = (0..lines.len())
            .rev()
            .filter_map(|index| Some((index, Complaint::at(lines, index)?)));
        let mut denials = Vec::new();
        for (index, complaint) in errors.take(MAX_ERRORS) {
            let mut context = lines[index.saturating_sub(LINES_BEFORE_ERROR)..=index].iter();
            if let Some(line) = context.rfind(|line| !spellings_in(line).is_empty()) {
                denials.extend(self.refused_in(line, complaint));
            }
            // The error of a connection often leaves the socket's path out.
            if spellings_in(lines[index]).is_empty() {
                let named = self.refused_in(command, Complaint::Missing).into_iter();
                denials.extend(named.filter(|denial| denial.kind == DenialKind::Socket));
            }
        }
        denials.reverse();
        denials
    }

    /// Returns the hidden files that `command` names, as in `test -f ~/data`.
    pub fn hidden_in(&self, command: &str) -> Vec<Denial> {
        let command = command.replace("${HOME}", "~").replace("$HOME", "~");
        let mut denials = Vec::new();
        for part in command.split(['\n', ';', '&', '|']).take(MAX_ERRORS) {
            denials.extend(self.refused_in(part, Complaint::Missing));
        }
        // Such a command may use the home folder for the files that the job makes itself.
        denials.retain(|denial| denial.kind != DenialKind::Write && denial.name != "~");
        denials
    }

    fn refused_in(&self, line: &str, complaint: Complaint) -> Vec<Denial> {
        let line = without_script_location(line);
        let mut denials = Vec::new();
        for spellings in spellings_in(line) {
            // The words of a path say nothing about what the job did with it.
            let shortest = spellings.last().map_or("", String::as_str);
            let words = line.replace(shortest, "");
            let paths: Vec<_> = spellings
                .iter()
                .filter_map(|spelling| self.outside_path(spelling))
                .collect();
            let existing = paths.iter().find(|path| path.exists());
            let creatable = paths.iter().find(|path| parent_of(path).exists());
            if let Some(path) = existing.or(creatable).or(paths.last()) {
                denials.extend(self.denial_of(path, complaint, &words));
            }
        }
        denials
    }

    /// Returns the path that the job has meant, as orc sees it. A path below the job's private home
    /// stands for the same one in the user's. Returns `None` if no setting could provide it.
    fn outside_path(&self, spelling: &str) -> Option<PathBuf> {
        // Not every shell reads a quoted backslash alike, so such a path is never suggested.
        if spelling.contains(|c: char| c == '\\' || c.is_control()) {
            return None;
        }
        // With `..` in it, a path could pass for a harmless one.
        let path = without_dots(Path::new(spelling));
        let mut homes = [Some(Path::new("~")), self.job_home].into_iter().flatten();
        let Some(in_home) = homes.find_map(|home| path.strip_prefix(home).ok()) else {
            let is_by_design = [self.slot, Path::new("/proc"), Path::new("/dev")]
                .iter()
                .any(|folder| path.starts_with(folder));
            return (!is_by_design && path.is_absolute()).then_some(path);
        };
        let own = self.job_home?.join(in_home);
        let is_jobs_own = own
            .canonicalize()
            .is_ok_and(|own| own.starts_with(self.slot));
        if is_jobs_own {
            return None;
        }
        Some(self.user_home?.join(in_home))
    }

    /// Returns the denial behind a complaint about `path`. `words` is the rest of its line.
    fn denial_of(&self, path: &Path, complaint: Complaint, words: &str) -> Option<Denial> {
        let denial =
            |kind, path: &Path| Some(Denial::new(kind, as_configured(path, self.user_home)));
        let metadata = path.metadata().ok();
        if metadata
            .as_ref()
            .is_some_and(|it| it.file_type().is_socket())
        {
            if self.rules.may_connect(path) || access(path, Access::WRITE_OK).is_err() {
                return None;
            }
            return denial(DenialKind::Socket, path);
        }
        let exists = metadata.is_some();
        let is_writing = matches!(complaint, Complaint::ReadOnly | Complaint::MissingOnWrite)
            || has_any(words, WRITING);
        if exists && !is_writing && !self.rules.may_read(path) {
            access(path, Access::READ_OK).ok()?;
            return denial(DenialKind::Read, path);
        }
        if matches!(complaint, Complaint::Missing | Complaint::MissingOnWrite) {
            let folder = parent_of(path);
            if !is_writing || !folder.exists() || self.rules.may_read(folder) {
                return None;
            }
        }
        let wanted = if exists || self.is_folder_of_its_own(path, words) {
            path
        } else {
            parent_of(path)
        };
        let nearest = wanted.ancestors().find(|folder| folder.exists())?;
        if self.rules.may_write(path) || access(nearest, Access::WRITE_OK).is_err() {
            return None;
        }
        denial(DenialKind::Write, wanted)
    }

    /// Tells whether the job was making a folder at `path` in a folder that it should not get as a
    /// whole, such as the home folder or `/opt`.
    fn is_folder_of_its_own(&self, path: &Path, words: &str) -> bool {
        let parent = parent_of(path);
        let is_broad = parent.components().count() <= 2 || Some(parent) == self.user_home;
        is_broad && has_any(words, MAKING_FOLDER)
    }
}

/// Returns `path` as `orc.toml` should name it, which is with `~` for the home folder.
pub fn as_configured(path: &Path, home: Option<&Path>) -> String {
    let path = without_dots(path);
    match home.and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) if rest.as_os_str().is_empty() => "~".into(),
        Some(rest) => format!("~/{}", rest.display()),
        None => path.display().to_string(),
    }
}

fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Returns the full paths in `line`. Where a path ends is often unclear, so each comes in all the
/// spellings that it may have, the longest first.
fn spellings_in(line: &str) -> Vec<Vec<String>> {
    const QUOTES: &[char] = &['\'', '"', '`', '‘', '’', '“', '”'];
    const OPENINGS: &[char] = &[' ', '\t', '(', '[', '<', '='];
    const CLOSINGS: &[char] = &[':', ',', ';', '.', ')', ']', '>'];
    let mut paths = Vec::new();
    for (start, _) in line.match_indices(['/', '~']) {
        let (before, rest) = line.split_at(start);
        let is_quoted = before.ends_with(QUOTES);
        let begins_word = before.is_empty() || is_quoted || before.ends_with(OPENINGS);
        let follows_scheme = before.ends_with("unix://") || before.ends_with("file://");
        let is_path = rest.starts_with('/') || rest.starts_with("~/");
        if !is_path || !(begins_word || follows_scheme) {
            continue;
        }
        let mut ends = vec![rest.len()];
        ends.extend([rest.find(": "), rest.find(" (")].into_iter().flatten());
        let mut spellings = vec![&rest[..ends.into_iter().min().unwrap_or_default()]];
        if is_quoted {
            let closing_quotes = rest.rmatch_indices(QUOTES);
            spellings = closing_quotes.map(|(end, _)| &rest[..end]).collect();
        } else {
            let word = rest.split(char::is_whitespace).next().unwrap_or_default();
            spellings.push(word.trim_end_matches(CLOSINGS).trim_end_matches(QUOTES));
        }
        spellings.retain(|spelling| spelling.len() > 1);
        let mut spellings: Vec<String> = spellings.into_iter().map(Into::into).collect();
        // GNU's tools quote an odd name as a shell would need it.
        if before.ends_with(['\'', '"'])
            && let Some(word) = shlex::Shlex::new(&line[start - 1..]).next()
        {
            spellings.insert(0, word.trim_end_matches(CLOSINGS).into());
        }
        if !spellings.is_empty() {
            paths.push(spellings);
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use orc_sys::files;

    use super::*;

    #[test]
    fn a_path_is_denied_only_if_the_rules_refuse_it_and_orc_has_it() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let (home, slot) = (top.join("home"), top.join("slot"));
        for file in [
            "home/my data/a.csv",
            "home/open/b",
            "home/.toolrc",
            "home/it's $x",
            "slot/home/own",
            "slot/tree/c",
        ] {
            files::write(&top.join(file), "").unwrap();
        }
        let _socket = UnixListener::bind(home.join("s")).unwrap();
        let mut rules = Rules::default();
        rules.hide([&top]).read([home.join("open"), slot.clone()]);
        let view = JobView {
            rules: &rules,
            slot: &slot,
            job_home: Some(&slot.join("home")),
            user_home: Some(&home),
        };

        for (output, expected) in [
            (
                r"cat: 'TOP/home/it'\''s $x': No such file or directory",
                "reading `~/it's $x`",
            ),
            (
                "cat: TOP/home/my data/a.csv: Permission denied",
                "reading `~/my data/a.csv`",
            ),
            (
                "ENOENT: no such file, open 'TOP/slot/home/.toolrc'",
                "reading `~/.toolrc`",
            ),
            ("~/open/../.toolrc not found.", "reading `~/.toolrc`"),
            (
                "touch: cannot touch ‘TOP/home/open/new’: Read-only file system",
                "writing `~/open`",
            ),
            (
                "PermissionError: [Errno 13] Permission denied: 'TOP/home/open/b'",
                "writing `~/open/b`",
            ),
            (
                "sh: 1: cannot create TOP/slot/home/my data/x: Directory nonexistent",
                "writing `~/my data`",
            ),
            (
                "failed to create directory `TOP/home/.tool`\nCaused by:\nPermission denied",
                "writing `~/.tool`",
            ),
            (
                "Cannot connect to the daemon at unix://TOP/home/s. Is it running?",
                "the socket `~/s`",
            ),
            (
                "open(path, 'w')\nFileNotFoundError: No such file: 'TOP/home/my data/x'",
                "writing `~/my data`",
            ),
            ("cat: TOP/home/nothing: No such file or directory", ""),
            ("TOP/home/open/b: key not found", ""),
            ("TOP/slot/tree/c: Read-only file system", ""),
            ("TOP/slot/home/own: Permission denied", ""),
            ("reading TOP/home/.toolrc", ""),
        ] {
            let output = output.replace("TOP", &top.to_string_lossy());
            let lines: Vec<_> = output.lines().collect();
            let denials = view.refused(&lines, "");
            let named: Vec<_> = denials.iter().map(Denial::to_string).collect();
            assert_eq!(named.join(", "), expected, "{output}");
        }
    }

    #[test]
    fn the_script_in_which_an_error_happened_is_not_its_subject() {
        for line in ["/a.sh: 1: /b: not found", "/a.sh: line 12: /b: not found"] {
            assert_eq!(super::without_script_location(line), "/b: not found");
        }
        assert_eq!(super::without_script_location("cat: /b: no"), "cat: /b: no");
    }
}
