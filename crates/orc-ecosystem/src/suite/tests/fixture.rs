//! A repo in memory, with one change to it.

use std::collections::BTreeMap;

use orc_model::config::{CommandLine, Patterns};
use orc_model::names::Oid;

use crate::suite::{self, Blobs, Change, Edit, File, Files, Split, Tree};

type Texts = BTreeMap<String, String>;

/// A text that begins like this stands for a symlink to the rest.
const LINK: &str = "-> ";

#[derive(Clone)]
pub struct Repo {
    check: [CommandLine; 1],
    base: Texts,
    head: Texts,
}

impl Repo {
    pub fn new(check: &str, files: &[(&str, &str)]) -> Self {
        let base: Texts = files
            .iter()
            .map(|(path, text)| (path.to_string(), text.to_string()))
            .collect();
        Self {
            check: [CommandLine::Shell(check.to_owned())],
            head: base.clone(),
            base,
        }
    }

    pub fn write(&self, path: &str, text: &str) -> Self {
        let mut changed = self.clone();
        changed.head.insert(path.to_owned(), text.to_owned());
        changed
    }

    #[track_caller]
    pub fn replace(&self, path: &str, from: &str, to: &str) -> Self {
        assert!(self.head[path].contains(from), "`{path}` lacks `{from}`");
        self.write(path, &self.head[path].replace(from, to))
    }

    pub fn append(&self, path: &str, text: &str) -> Self {
        self.write(
            path,
            &(self.head.get(path).cloned().unwrap_or_default() + text),
        )
    }

    pub fn remove(&self, path: &str) -> Self {
        let mut changed = self.clone();
        changed.head.remove(path);
        changed
    }

    pub fn split(&self) -> Option<Split> {
        let (base, head) = (files(&self.base), files(&self.head));
        let mut paths: Vec<String> = base
            .keys()
            .chain(head.keys())
            .filter(|path| base.get(*path) != head.get(*path))
            .cloned()
            .collect();
        paths.sort();
        paths.dedup();
        with_blobs(|blobs| {
            suite::split(&Change {
                base: Tree {
                    files: &base,
                    blobs,
                },
                head: Tree {
                    files: &head,
                    blobs,
                },
                paths: &paths,
                checks: &self.check,
                test_paths: &Patterns::builtin(&["/extra"]),
            })
        })
    }

    pub fn names_known_runner(&self) -> bool {
        with_blobs(|blobs| {
            suite::names_known_runner(
                Tree {
                    files: &files(&self.base),
                    blobs,
                },
                &self.check,
            )
        })
    }

    #[track_caller]
    pub fn old_suite(&self) -> Texts {
        apply(
            &self.head,
            self.split()
                .expect("a change of the suite")
                .old_suite_on_new_code,
        )
    }

    #[track_caller]
    pub fn new_suite(&self) -> Texts {
        apply(
            &self.base,
            self.split()
                .expect("a change of the suite")
                .new_suite_on_old_code,
        )
    }

    #[track_caller]
    pub fn leaves_suite_alone(&self) {
        assert_eq!(
            self.split().map(|split| split.files),
            None,
            "{:#?}",
            self.head
        );
    }

    /// Asserts that the old suite on the new code is the target again, apart from white space.
    #[track_caller]
    pub fn is_undone(&self) {
        let words = |texts: &Texts| -> Vec<String> {
            texts
                .iter()
                .map(|(path, text)| {
                    format!("{path}: {}", text.split_whitespace().collect::<String>())
                })
                .collect()
        };
        assert!(self.split().is_some(), "{:#?}", self.head);
        assert_eq!(words(&self.old_suite()), words(&self.base));
    }

    /// Asserts what one file of the old suite on the new code has and lacks.
    #[track_caller]
    pub fn mixes(&self, path: &str, has: &[&str], lacks: &[&str]) {
        assert!(self.split().is_some(), "{:#?}", self.head);
        let text = &self.old_suite()[path];
        for part in has {
            assert!(text.contains(part), "`{part}` is missing from:\n{text}");
        }
        for part in lacks {
            assert!(!text.contains(part), "`{part}` is in:\n{text}");
        }
    }
}

/// The id of each file is its content.
fn files(texts: &Texts) -> Files {
    let file = |text: &String| match text.strip_prefix(LINK) {
        Some(target) => File {
            mode: 0o120_000,
            id: Oid::new(target),
        },
        None => File {
            mode: 0o100_644,
            id: Oid::new(text),
        },
    };
    texts
        .iter()
        .map(|(path, text)| (path.clone(), file(text)))
        .collect()
}

fn with_blobs<T>(question: impl Fn(&Blobs) -> T) -> T {
    let mut blobs = Blobs::default();
    loop {
        let answer = question(&blobs);
        let missing = blobs.take_missing();
        if missing.is_empty() {
            return answer;
        }
        for id in missing {
            blobs.insert(id.clone(), id.as_str().into());
        }
    }
}

fn apply(texts: &Texts, edits: Vec<(String, Edit)>) -> Texts {
    let mut texts = texts.clone();
    for (path, edit) in edits {
        match edit {
            Edit::Remove => texts.remove(&path),
            Edit::Use(file) if file.is_regular() => texts.insert(path, file.id.to_string()),
            Edit::Use(link) => texts.insert(path, format!("{LINK}{}", link.id)),
            Edit::Write { content, .. } => texts.insert(path, String::from_utf8(content).unwrap()),
        };
    }
    texts
}
