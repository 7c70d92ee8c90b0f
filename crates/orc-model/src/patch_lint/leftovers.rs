//! Recognises what editors, merges, builds and crashes leave behind.

use std::sync::LazyLock;

use globset::{Glob, GlobSet, GlobSetBuilder};

use super::{File, FileKind, file_name, folder_of, is_binary, test_data_folder};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leftover {
    /// What it is, as in "a backup file".
    pub description: &'static str,
    /// The name or the pattern by which it was recognised. It is `None` if only the content gave it away.
    pub(super) pattern: Option<&'static str>,
    pub(super) is_folder: bool,
}

type Rules = &'static [(&'static str, &'static [&'static str])];

const VIRTUAL_ENVIRONMENT: &str = "a Python virtual environment";
const CACHE: &str = "a tool's cache or output";
const CORE_DUMP: &str = "a core dump";
const COMPILED: &str = "compiler output";

/// A name that begins with `*` stands for any name with that ending.
const FOLDERS: Rules = &[
    (
        "a folder of installed packages",
        &[
            "node_modules",
            "bower_components",
            ".pnpm-store",
            "site-packages",
        ],
    ),
    (VIRTUAL_ENVIRONMENT, &[".venv", ".tox", ".nox"]),
    (
        CACHE,
        &[
            "__pycache__",
            ".pytest_cache",
            ".mypy_cache",
            ".ruff_cache",
            ".hypothesis",
            ".ipynb_checkpoints",
        ],
    ),
    (
        CACHE,
        &[
            "*.egg-info",
            "htmlcov",
            ".nyc_output",
            ".next",
            ".nuxt",
            ".turbo",
            ".parcel-cache",
            ".sass-cache",
        ],
    ),
    (
        CACHE,
        &[
            ".gradle",
            ".terraform",
            "CMakeFiles",
            "autom4te.cache",
            "*.dSYM",
        ],
    ),
];

/// Files that a tool writes at the top of its folder, whatever that folder is called.
const FOLDER_TAGS: Rules = &[
    (VIRTUAL_ENVIRONMENT, &["pyvenv.cfg"]),
    (
        CACHE,
        &["CACHEDIR.TAG", ".rustc_info.json", "CMakeCache.txt"],
    ),
];

const FILES: Rules = &[
    (
        "left over from a merge or a patch",
        &[
            "*.orig",
            "*.rej",
            "*_{BACKUP,BASE,LOCAL,REMOTE}_[0-9][0-9][0-9]*",
        ],
    ),
    (
        "an editor's swap file",
        &["*.sw[nop]", "#*#", ".#*", "*.kate-swp"],
    ),
    (
        "a backup or temporary file",
        &["*~", "*.bak", "*.tmp", "*.snap.new", "*.pending-snap"],
    ),
    (
        "a file of the operating system's",
        &[
            ".DS_Store",
            "Thumbs.db",
            ".nfs[0-9a-f][0-9a-f][0-9a-f][0-9a-f]*",
        ],
    ),
    (
        "a log that a command left",
        &[
            "nohup.out",
            "{npm,pnpm,yarn}-{debug,error}.log*",
            "hs_err_pid*.log",
        ],
    ),
    (
        "a history of commands or prompts",
        &[".{bash,zsh,python,node_repl}_history", ".aider.*.history*"],
    ),
    (CORE_DUMP, &["*.stackdump", "*.hprof", "vgcore.[0-9]*"]),
    (COMPILED, &["*.py[co]", "*.o", "*.class", "a.out"]),
    (
        CACHE,
        &[
            ".coverage",
            ".eslintcache",
            "*.tsbuildinfo",
            "*.gcda",
            "*.gcno",
            "*.profraw",
        ],
    ),
    (
        "named like a private SSH key",
        &["id_{rsa,dsa,ecdsa,ed25519}"],
    ),
    (
        "a file of credentials",
        &[
            ".git-credentials",
            ".netrc",
            ".pgpass",
            "*.tfstate",
            "*.p12",
            "*.pfx",
            "*.ppk",
        ],
    ),
];

/// The patterns of [`FILES`] as one set, with the description and the pattern at each index.
static FILE_NAMES: LazyLock<(GlobSet, Vec<(&str, &str)>)> = LazyLock::new(|| {
    let (mut set, mut rules) = (GlobSetBuilder::new(), Vec::new());
    for (description, patterns) in FILES {
        for pattern in *patterns {
            set.add(Glob::new(pattern).expect("a valid built-in pattern"));
            rules.push((*description, *pattern));
        }
    }
    (set.build().expect("valid built-in patterns"), rules)
});

/// What kind of leftover `file` is or lies in, with the path of that file or folder.
pub(super) fn find(file: &File) -> Option<(String, Leftover)> {
    if let Some(found) = by_path(file.path) {
        return Some(found);
    }
    if file.kind != FileKind::Regular {
        return None;
    }
    let description = by_content(file)?;
    Some((
        file.path.into(),
        Leftover {
            description,
            pattern: None,
            is_folder: false,
        },
    ))
}

pub(super) fn by_path(path: &str) -> Option<(String, Leftover)> {
    let found = |path: &str, (description, pattern), is_folder| {
        Some((
            path.to_owned(),
            Leftover {
                description,
                pattern: Some(pattern),
                is_folder,
            },
        ))
    };
    for (slash, _) in path.match_indices('/') {
        if let Some(rule) = rule_for(FOLDERS, file_name(&path[..slash])) {
            return found(&path[..slash], rule, true);
        }
    }
    let (folder, name) = (folder_of(path), file_name(path));
    if let Some(rule) = rule_for(FOLDER_TAGS, name) {
        return if folder.is_empty() {
            found(path, rule, false)
        } else {
            found(folder, rule, true)
        };
    }
    // Every published crate has this file, and so has every vendored one.
    if name == "Cargo.toml.orig"
        && !folder.is_empty()
        && path.split('/').any(|part| part == "vendor")
    {
        return None;
    }
    let (set, rules) = &*FILE_NAMES;
    found(path, rules[*set.matches(name).first()?], false)
}

fn rule_for(rules: Rules, name: &str) -> Option<(&'static str, &'static str)> {
    for (description, patterns) in rules {
        for pattern in *patterns {
            if pattern
                .strip_prefix('*')
                .map_or(name == *pattern, |ending| name.ends_with(ending))
            {
                return Some((description, pattern));
            }
        }
    }
    None
}

fn by_content(file: &File) -> Option<&'static str> {
    const ELF_TYPE_AT: usize = 16;
    const MACH_O_TYPE_AT: usize = 12;
    /// Both formats give a core dump this type.
    const CORE_TYPE: u8 = 4;

    let content = file.content;
    let object_type = if content.starts_with(b"\x7fELF") {
        // The type has two bytes in either order, and one of them is zero.
        content
            .get(ELF_TYPE_AT..ELF_TYPE_AT + 2)
            .map(|bytes| bytes[0] | bytes[1])
    } else if content.starts_with(b"\xcf\xfa\xed\xfe") {
        content.get(MACH_O_TYPE_AT).copied()
    } else {
        None
    };
    let name = file_name(file.path);
    let is_named_core = name == "core"
        || name.ends_with(".core")
        || name
            .strip_prefix("core.")
            .is_some_and(|pid| pid.bytes().all(|byte| byte.is_ascii_digit()));
    let is_too_large_to_read = content.is_empty() && file.size > 0;
    if object_type == Some(CORE_TYPE)
        || is_named_core && (is_too_large_to_read || is_binary(content))
    {
        Some(CORE_DUMP)
    } else if object_type.is_some() && test_data_folder(file.path).is_none() {
        Some(COMPILED)
    } else {
        None
    }
}
