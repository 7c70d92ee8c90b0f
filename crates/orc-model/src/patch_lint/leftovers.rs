//! Recognises what editors, merges, builds and crashes leave behind.
//!
//! The rules here hold for every language. The caller adds those for each language's tools.

use globset::{Glob, GlobSet, GlobSetBuilder};

use super::file::{
    File, FileKind, file_name, folder_of, is_binary, parent_folders, test_data_folder,
};

/// A file or folder that a tool created, and that does not belong in a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leftover {
    pub kind: LeftoverKind,
    /// The name or the pattern by which it was recognised, or `None` if it was by its content.
    pub(super) pattern: Option<&'static str>,
    pub(super) is_folder: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeftoverKind {
    InstalledPackages,
    ToolOutput,
    CompilerOutput,
    CoreDump,
    Backup,
    Log,
    History,
    Credentials,
    /// A kind with a description of its own, which completes the sentence "This path is ...".
    Other(&'static str),
}

impl LeftoverKind {
    pub fn description(self) -> &'static str {
        match self {
            Self::InstalledPackages => "a folder of installed packages",
            Self::ToolOutput => "a tool's cache or output",
            Self::CompilerOutput => "compiler output",
            Self::CoreDump => "a core dump",
            Self::Backup => "a backup or temporary file",
            Self::Log => "a log that a command left",
            Self::History => "a history of commands or prompts",
            Self::Credentials => "a file of credentials",
            Self::Other(description) => description,
        }
    }
}

/// One way to recognise a leftover by its name.
#[derive(Clone, Copy)]
pub enum LeftoverRule {
    /// Folders of these names. A name that begins with `*` matches any name with that ending.
    Folders(LeftoverKind, &'static [&'static str]),
    /// A folder of any name that has one of these files at its top.
    FolderWith(LeftoverKind, &'static [&'static str]),
    /// Files whose names match one of these globs.
    Files(LeftoverKind, &'static [&'static str]),
    /// An exception: a file of this name is no leftover below a folder named `vendor`.
    AllowedInVendor(&'static str),
}

const COMMON_RULES: &[LeftoverRule] = &[
    LeftoverRule::FolderWith(LeftoverKind::ToolOutput, &["CACHEDIR.TAG"]),
    LeftoverRule::Files(
        LeftoverKind::Other("left over from a merge or a patch"),
        &[
            "*.orig",
            "*.rej",
            "*_{BACKUP,BASE,LOCAL,REMOTE}_[0-9][0-9][0-9]*",
        ],
    ),
    LeftoverRule::Files(
        LeftoverKind::Other("an editor's swap file"),
        &["*.sw[nop]", "#*#", ".#*", "*.kate-swp"],
    ),
    LeftoverRule::Files(LeftoverKind::Backup, &["*~", "*.bak", "*.tmp"]),
    LeftoverRule::Files(
        LeftoverKind::Other("a file that the operating system created"),
        &[
            ".DS_Store",
            "Thumbs.db",
            ".nfs[0-9a-f][0-9a-f][0-9a-f][0-9a-f]*",
        ],
    ),
    LeftoverRule::Files(LeftoverKind::Log, &["nohup.out"]),
    LeftoverRule::Files(
        LeftoverKind::History,
        &[".{bash,zsh}_history", ".aider.*.history*"],
    ),
    LeftoverRule::Files(LeftoverKind::CoreDump, &["*.stackdump"]),
    LeftoverRule::Files(
        LeftoverKind::Other("named like a private SSH key"),
        &["id_{rsa,dsa,ecdsa,ed25519}"],
    ),
    LeftoverRule::Files(
        LeftoverKind::Credentials,
        &[
            ".git-credentials",
            ".netrc",
            ".pgpass",
            "*.p12",
            "*.pfx",
            "*.ppk",
        ],
    ),
];

/// One name or glob of a rule.
#[derive(Clone, Copy)]
struct NamePattern {
    kind: LeftoverKind,
    pattern: &'static str,
}

impl NamePattern {
    fn list(kind: LeftoverKind, patterns: &[&'static str]) -> Vec<Self> {
        patterns
            .iter()
            .map(|pattern| Self { kind, pattern })
            .collect()
    }

    fn matches_folder(&self, name: &str) -> bool {
        match self.pattern.strip_prefix('*') {
            Some(ending) => name.ends_with(ending),
            None => name == self.pattern,
        }
    }

    fn as_file(&self) -> Leftover {
        Leftover {
            kind: self.kind,
            pattern: Some(self.pattern),
            is_folder: false,
        }
    }

    fn as_folder(&self) -> Leftover {
        Leftover {
            is_folder: true,
            ..self.as_file()
        }
    }
}

/// All rules, compiled for matching.
#[derive(Default)]
pub struct LeftoverRules {
    /// The names from [`LeftoverRule::Folders`].
    folders: Vec<NamePattern>,
    /// The names from [`LeftoverRule::FolderWith`], each of which marks the folder that holds it.
    tag_files: Vec<NamePattern>,
    files: Vec<NamePattern>,
    /// The globs of `files`, at the same indexes.
    file_globs: GlobSet,
    allowed_in_vendor: Vec<&'static str>,
}

impl LeftoverRules {
    /// Compiles the common rules together with `tool_rules`.
    pub fn new(tool_rules: &[LeftoverRule]) -> Self {
        let mut rules = Self::default();
        for rule in COMMON_RULES.iter().chain(tool_rules) {
            match *rule {
                LeftoverRule::Folders(kind, names) => {
                    rules.folders.extend(NamePattern::list(kind, names))
                }
                LeftoverRule::FolderWith(kind, names) => {
                    rules.tag_files.extend(NamePattern::list(kind, names))
                }
                LeftoverRule::Files(kind, globs) => {
                    rules.files.extend(NamePattern::list(kind, globs))
                }
                LeftoverRule::AllowedInVendor(name) => rules.allowed_in_vendor.push(name),
            }
        }
        let mut globs = GlobSetBuilder::new();
        for file in &rules.files {
            globs.add(Glob::new(file.pattern).expect("a valid built-in pattern"));
        }
        rules.file_globs = globs.build().expect("valid built-in patterns");
        rules
    }

    /// Returns the leftover that `file` is, or the leftover folder that holds it, with its path.
    pub(super) fn find(&self, file: &File) -> Option<(String, Leftover)> {
        if let Some(found) = self.find_by_path(file.path) {
            return Some(found);
        }
        if file.kind != FileKind::Regular {
            return None;
        }
        let leftover = Leftover {
            kind: kind_by_content(file)?,
            pattern: None,
            is_folder: false,
        };
        Some((file.path.into(), leftover))
    }

    /// Does the same as [`Self::find`], from the names in `path` alone.
    pub(super) fn find_by_path(&self, path: &str) -> Option<(String, Leftover)> {
        for folder in parent_folders(path) {
            let name = file_name(folder);
            if let Some(rule) = self.folders.iter().find(|rule| rule.matches_folder(name)) {
                return Some((folder.into(), rule.as_folder()));
            }
        }
        let name = file_name(path);
        if let Some(rule) = self.tag_files.iter().find(|rule| rule.pattern == name) {
            return match folder_of(path) {
                // A tag at the top of the repo must not make the whole repo a leftover.
                "" => Some((path.into(), rule.as_file())),
                folder => Some((folder.into(), rule.as_folder())),
            };
        }
        if self.allowed_in_vendor.contains(&name) && path.split('/').any(|part| part == "vendor") {
            return None;
        }
        let index = *self.file_globs.matches(name).first()?;
        Some((path.into(), self.files[index].as_file()))
    }
}

/// Recognises core dumps and compiled programs, which can have any name.
fn kind_by_content(file: &File) -> Option<LeftoverKind> {
    /// Both ELF and Mach-O give a core dump this type.
    const CORE_TYPE: u8 = 4;

    let object_type = object_file_type(file.content);
    let is_too_large_to_read = file.content.is_empty() && file.size > 0;
    let looks_like_core =
        has_core_dump_name(file.path) && (is_too_large_to_read || is_binary(file.content));
    if object_type == Some(CORE_TYPE) || looks_like_core {
        Some(LeftoverKind::CoreDump)
    } else if object_type.is_some() && test_data_folder(file.path).is_none() {
        Some(LeftoverKind::CompilerOutput)
    } else {
        None
    }
}

/// Returns the type field of an ELF or Mach-O header, or `None` for any other content.
fn object_file_type(content: &[u8]) -> Option<u8> {
    const ELF_TYPE_AT: usize = 16;
    const MACH_O_TYPE_AT: usize = 12;

    if content.starts_with(b"\x7fELF") {
        // The type has two bytes in either order, and one of them is zero.
        let bytes = content.get(ELF_TYPE_AT..ELF_TYPE_AT + 2)?;
        Some(bytes[0] | bytes[1])
    } else if content.starts_with(b"\xcf\xfa\xed\xfe") {
        content.get(MACH_O_TYPE_AT).copied()
    } else {
        None
    }
}

fn has_core_dump_name(path: &str) -> bool {
    let name = file_name(path);
    let is_core_with_pid = name
        .strip_prefix("core.")
        .is_some_and(|pid| pid.bytes().all(|byte| byte.is_ascii_digit()));
    name == "core" || name.ends_with(".core") || is_core_with_pid
}
