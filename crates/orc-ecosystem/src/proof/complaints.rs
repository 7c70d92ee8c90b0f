//! Recognises the errors with which package managers and test runners stop before they run any code.
//!
//! Each phrase is one tool's own. A general one, such as "401 Unauthorized", may also come from a
//! test that fails.

use orc_model::proof::Missing;

/// What package managers say when a registry wants a login.
const LOGIN_ERRORS: &[&str] = &[
    "401 Error, Credentials not correct",
    "ERR_PNPM_FETCH_401",
    "Received status code 401",
    "YN0041",
    "authenticated registries require",
    "code E401",
    "lack of valid authentication credentials",
    "no token found for",
    "status code: 401, reason phrase",
];

/// What they say when they cannot get a dependency for any other reason.
const INSTALL_ERRORS: &[&str] = &[
    "Could not resolve all artifacts",
    "Could not resolve all dependencies",
    "Could not resolve all files",
    "Could not resolve dependencies for project",
    "ERR_PNPM_FETCH_",
    "ERR_PNPM_NO_",
    "ERROR: No matching distribution found",
    "No solution found when resolving",
    "code E404",
    "code ENOTCACHED",
    "code ETARGET",
    "error: failed to download",
    "error: failed to get `",
    "error: no matching package named",
    "module lookup disabled by GOPROXY",
    "or one of its dependencies could not be resolved",
];

/// Returns why an installer has failed, if `output` shows that one has.
pub(super) fn failed_install(output: &str) -> Option<Missing> {
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| output.contains(phrase));
    if let Some(name) = toolchain_not_installed(output) {
        Some(Missing::RustToolchain(name.into()))
    } else if has_any(LOGIN_ERRORS) {
        Some(Missing::Login)
    } else if has_any(INSTALL_ERRORS) {
        Some(Missing::Download)
    } else {
        None
    }
}

/// Returns the toolchain that rustup has tried to install, if that is the last thing it did.
fn toolchain_not_installed(output: &str) -> Option<&str> {
    let (_, rest) = output.split_once("info: syncing channel updates for ")?;
    let (name, rest) = rest.split_once('\n')?;
    let has_failed = rest.starts_with("error: could not ");
    has_failed.then(|| name.trim().trim_matches('\''))
}

/// Returns the arguments that a test runner has refused in this line of the output of `command`.
///
/// Other programs do not count, because a task may be there to add that option to the repo's own.
pub(super) fn unknown_argument(command: &str, line: &str) -> Option<Missing> {
    let is_from_runner = ["pytest", "unittest"]
        .iter()
        .any(|runner| command.contains(runner) || line.contains(runner));
    let (_, arguments) = match line.split_once("error: unrecognized arguments: ") {
        Some(parts) if is_from_runner => parts,
        _ => line.split_once("node: bad option: ")?,
    };
    Some(Missing::Argument(arguments.trim().into()))
}

/// Returns the script or the target that npm, pnpm, Yarn, Bun, `make` or `just` does not know.
pub(super) fn unknown_script(line: &str) -> Option<Missing> {
    const BEFORE_NAME: &[&str] = &[
        "Missing script: ",
        "Couldn't find a script named ",
        "error: Script not found ",
        "No rule to make target ",
        "does not contain recipe ",
    ];
    // What `make` lacks for another target is a file, which a task may write.
    if line.contains("needed by") {
        return None;
    }
    let (_, rest) = BEFORE_NAME.iter().find_map(|it| line.split_once(it))?;
    let word = rest.split_whitespace().next()?;
    let name = word.trim_matches(['`', '\'', '"', '.']);
    Some(Missing::Script(name.into()))
}
