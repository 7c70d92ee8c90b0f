//! The description that each toolchain fills in.

/// A variable, and the path in the home folder that it replaces.
pub type Location = (&'static str, &'static str);

/// What the tools of one ecosystem read outside a repo.
///
/// Paths start in the home folder. A name of a variable or a file may have one `*`.
pub struct Toolchain {
    /// The variables that jobs get, unless one holds a credential.
    pub variables: &'static [&'static str],
    /// More variables that jobs get. The files and folders that they name stay readable.
    pub path_variables: &'static [&'static str],
    /// The variables that lead to a daemon or a cache of the user's. No pattern lets them pass.
    pub withheld_variables: &'static [&'static str],
    /// The variables that hold a registry's credentials, which only `setup` gets.
    pub credential_variables: &'static [&'static str],
    /// The variables with which the user may have moved a file or a folder. A job does not get
    /// them, because its home has everything in the usual place.
    pub moved_by: &'static [Location],
    /// Like `moved_by`, but each variable is set in a job, to that path in the job's home. It then
    /// wins over any file of settings that names a folder of the user's.
    pub redirected: &'static [Location],
    /// Where the tools are installed. These paths stay readable. A `*` stands for each installed
    /// version, so that a job can install another one beside them.
    pub installed: &'static [&'static str],
    /// Like `installed`, for interpreters that their manager does not find through a symlink. The
    /// `bin` of each is added to the end of `PATH`.
    pub interpreters: &'static [&'static str],
    /// The folders of downloads that stay valid when they are copied to another home.
    pub caches: &'static [&'static str],
    /// More folders that a job never shares with the user, such as those where a daemon registers.
    pub private: &'static [&'static str],
    /// The logs and statistics that a tool rewrites on every run, and can do without.
    pub disposable: &'static [&'static str],
    pub settings: &'static [SettingsFile],
    /// The names of a repo's files that say where packages come from.
    pub repo_files: &'static [(&'static str, Format)],
}

impl Toolchain {
    /// The defaults for the fields that a toolchain leaves out.
    pub(super) const EMPTY: Self = Self {
        variables: &[],
        path_variables: &[],
        withheld_variables: &[],
        credential_variables: &[],
        moved_by: &[],
        redirected: &[],
        installed: &[],
        interpreters: &[],
        caches: &[],
        private: &[],
        disposable: &[],
        settings: &[],
        repo_files: &[],
    };
}

/// A file of settings, of which a job gets a copy.
#[derive(Debug)]
pub struct SettingsFile {
    /// A last part that is `*` stands for every file of the folder. An absolute path is a file of
    /// the system, which jobs read where it is.
    pub path: &'static str,
    pub format: Format,
    /// The keys that name a folder or a daemon of the user's, which no copy has.
    pub local_keys: &'static [&'static str],
    /// Whether the tool also looks for the file in every folder above the tree, and fails if it
    /// finds one that it cannot read.
    pub is_read_from_above: bool,
}

impl SettingsFile {
    pub(super) const fn new(path: &'static str, format: Format) -> Self {
        Self {
            path,
            format,
            local_keys: &[],
            is_read_from_above: false,
        }
    }

    pub(super) const fn without(mut self, local_keys: &'static [&'static str]) -> Self {
        self.local_keys = local_keys;
        self
    }

    pub(super) const fn read_from_above(mut self) -> Self {
        self.is_read_from_above = true;
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Lines of `key = value`.
    Ini,
    /// Java's properties. A credential keeps its key, because a build script fails without it.
    Properties,
    /// Lines of `key: value` or `key value`, nested by their indentation. It also serves for JSON
    /// that has one key in each line.
    Yaml,
    Toml,
    Json,
    Xml,
    /// A script in Groovy or Kotlin.
    Script,
    /// The arguments of pip, as in `requirements.txt`.
    Requirements,
    /// A file that holds nothing but credentials.
    Credentials,
}

/// Tells whether `name` matches `pattern`, in which one `*` stands for any text.
pub fn matches_name(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}
