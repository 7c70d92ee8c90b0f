//! Creates commits, and reads what a single commit says.

use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;

use crate::parse::is_object_id;
use crate::run::GitCommand;
use crate::{Git, Repo};

/// Whose name and key go on a new commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signature<'a> {
    /// orc's own identity, for a commit that only carries a tree.
    Orc,
    /// The user's identity, and their key where signing is on, for a commit that lands.
    User,
    /// The user's identity without their key, for a commit that shows the checks what will land.
    UserUnsigned,
    /// Like `User`, but with the author of this commit.
    AuthorOf(&'a Oid),
}

/// What a list shows of a commit.
pub struct DateAndSubject {
    /// The time of committing, in the form in which the store writes times.
    pub date: String,
    pub subject: String,
}

impl GitCommand<'_> {
    /// Makes orc the author and the committer.
    pub(super) fn with_orc_identity(self) -> Self {
        self.env("GIT_AUTHOR_NAME", "orc")
            .env("GIT_AUTHOR_EMAIL", "orc@localhost")
            .env("GIT_COMMITTER_NAME", "orc")
            .env("GIT_COMMITTER_EMAIL", "orc@localhost")
    }
}

impl Git {
    /// Returns the tree of `commit`. Only an answer for a full id is cached, since another name may
    /// move.
    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        let ask_git = || {
            self.command(["rev-parse", "--verify", &format!("{commit}^{{tree}}")])
                .oid()
        };
        if is_object_id(commit.as_str()) {
            self.cache.trees.get_or_compute(commit.clone(), ask_git)
        } else {
            ask_git()
        }
    }

    /// Returns the tree of `commit` if it is cached, and never runs git.
    pub fn cached_tree(&self, commit: &Oid) -> Option<Oid> {
        self.cache.trees.get(commit)
    }

    /// Caches the tree of a commit, such as one that has just been created.
    pub fn cache_tree(&self, commit: &Oid, tree: &Oid) {
        if is_object_id(tree.as_str()) {
            self.cache.trees.insert(commit.clone(), tree.clone());
        }
    }

    /// Builds the `git commit-tree` command for a new commit, without the NULs in `message`, which
    /// git refuses. Only this process sees the commit until the caller passes it to `keep_commit`.
    pub(super) fn commit_tree_command(
        &self,
        tree: &Oid,
        parents: &[&Oid],
        message: &str,
    ) -> Result<GitCommand<'_>> {
        let message = message.replace('\0', "");
        let mut command = self.command(["commit-tree", tree.as_str(), "-m", &message]);
        for parent in parents {
            command = command.arg("-p").arg(parent);
        }
        command.writing_objects()
    }

    /// Creates a commit that only carries a tree, under orc's own identity.
    pub fn scratch_commit(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Result<Oid> {
        let commit = self
            .commit_tree_command(tree, parents, message)?
            .with_orc_identity()
            .oid()?;
        self.keep_commit(&commit, parents)?;
        self.cache_tree(&commit, tree);
        Ok(commit)
    }
}

impl Repo {
    /// Creates a commit, and moves no ref. If the user has no identity, it gets orc's.
    ///
    /// It is signed if `commit.gpgsign` is on, unless `signature` is `Orc` or `UserUnsigned`.
    pub fn commit(
        &self,
        tree: &Oid,
        parents: &[&Oid],
        message: &str,
        signature: Signature,
    ) -> Result<Oid> {
        let author = match signature {
            Signature::Orc => return self.git.scratch_commit(tree, parents, message),
            Signature::AuthorOf(original) => self.format_commit(original, "%an%n%ae%n%aI")?,
            Signature::User | Signature::UserUnsigned => String::new(),
        };
        let command = || self.git.commit_tree_command(tree, parents, message);
        let commit = match self.run_commit_tree(command()?, &author, signature) {
            Err(error) if error.message.contains("Please tell me who you are") => {
                self.run_commit_tree(command()?.with_orc_identity(), &author, signature)?
            }
            result => result?,
        };
        self.git.keep_commit(&commit, parents)?;
        self.git.cache_tree(&commit, tree);
        Ok(commit)
    }

    /// Runs `git commit-tree`. `author` is empty, or has a name, an address and a date on three
    /// lines.
    fn run_commit_tree(
        &self,
        mut command: GitCommand,
        author: &str,
        signature: Signature,
    ) -> Result<Oid> {
        let variables = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];
        for (name, value) in variables.into_iter().zip(author.lines()) {
            command = command.env(name, value);
        }
        if signature == Signature::UserUnsigned || !self.signs_commits()? {
            return command.oid();
        }
        let signed = command.arg("-S").timeout(self.timeout).oid();
        signed.map_err(|error| {
            let message = format!("cannot sign a commit in `{}`: {error}", self.name);
            Error::failed(Code::Signing, message).hint(
                "unlock the signing key so that it needs no input; \
                 orc does not land unsigned commits while `commit.gpgsign` is on",
            )
        })
    }

    /// Returns all that a commit says apart from its dates and its signature, which differ each
    /// time that it is created.
    pub fn commit_content(&self, commit: &Oid) -> Result<String> {
        let read = || self.format_commit(commit, "%T%n%P%n%an <%ae>%n%cn <%ce>%n%B");
        self.git
            .cache
            .commit_contents
            .get_or_compute(commit.clone(), read)
    }

    /// Returns the author of a commit, as `Name <address>`.
    pub fn author(&self, commit: &Oid) -> Result<String> {
        self.format_commit(commit, "%an <%ae>")
    }

    pub fn message(&self, commit: &Oid) -> Result<String> {
        self.format_commit(commit, "%B")
    }

    /// Returns the value of the commit's last trailer with this key, as git reads trailers.
    pub fn trailer(&self, commit: &Oid, key: &str) -> Result<Option<String>> {
        let values =
            self.format_commit(commit, &format!("%(trailers:key={key},valueonly,unfold)"))?;
        let last = values.lines().rfind(|value| !value.is_empty());
        Ok(last.map(str::to_owned))
    }

    /// Returns the subject of a commit, and its committer date in the form that the store uses for
    /// times.
    pub fn date_and_subject(&self, commit: &Oid) -> Result<DateAndSubject> {
        let line = self.format_commit(commit, "%ct %s")?;
        let (seconds, subject) = line.split_once(' ').unwrap_or((&line, ""));
        let date = seconds
            .parse()
            .ok()
            .and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
        let date = date.map(|date| format!("{date:.3}")).unwrap_or_default();
        Ok(DateAndSubject {
            date,
            subject: subject.into(),
        })
    }

    /// Prints a commit with one of the formats of `git log`.
    pub(crate) fn format_commit(&self, commit: &Oid, format: &str) -> Result<String> {
        self.git
            .command(["rev-list", "-1", "--no-commit-header"])
            .arg(format!("--format={format}"))
            .arg(commit)
            .text()
    }
}
