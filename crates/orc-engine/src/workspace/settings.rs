//! Loads a workspace's configuration, and the other text files that people write.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use orc_model::config::{self, Config, Layer, services};
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::suggest;
use orc_sys::files::IoContext;
use orc_sys::host::Host;

use super::{CONFIG, Place};

/// This is above the limit for any kind of file, so that each caller can report its own limit.
const READ_LIMIT: u64 = 16 << 20;

/// Returns the configuration from the user's personal file alone.
pub fn personal_config(host: &Host) -> Result<Config> {
    Ok(config::merge([personal_layer(host)?]))
}

/// Reads and checks the personal file, the root's `orc.toml`, and those of the members.
pub fn load_config(host: &Host, place: &Place) -> Result<Config> {
    let personal = personal_layer(host)?;
    merge_and_check(place, personal, read_layer(&place.root.join(CONFIG))?)
}

/// Returns the configuration that would apply if the root's `orc.toml` held `text`.
pub fn config_with_text(host: &Host, place: &Place, text: &str) -> Result<Config> {
    let own = parse_layer(&place.root.join(CONFIG), text)?;
    merge_and_check(place, personal_layer(host)?, own)
}

fn merge_and_check(place: &Place, personal: Layer, own: Layer) -> Result<Config> {
    let path = place.root.join(CONFIG);
    let repos = place.repo_names();
    for (name, line) in own.repos().iter() {
        if !repos.contains(name) {
            let location = format!("{}, line {line}", path.display());
            return Err(unknown_repo(name, &location, &repos));
        }
    }
    let mut config = config::merge([personal, own]);
    // Joining a workspace must not cost a repo its checks.
    for member in place.workspace_members() {
        let file = member.settings_file(CONFIG);
        if file.is_file() {
            let members_config = config::merge([read_layer(&file)?]);
            config.members.insert(member.name.clone(), members_config);
        }
    }

    refuse_full_paths(&config, &place.root, &path)?;
    for member in &place.members {
        if let Some(members_config) = config.members.get(&member.name) {
            refuse_full_paths(members_config, &member.root, &member.settings_file(CONFIG))?;
        }
    }
    check_services(&config, &repos, &path)?;
    check_needs(&config, &repos, &path)?;
    Ok(config)
}

fn check_services(config: &Config, repos: &[RepoName], file: &Path) -> Result<()> {
    services::validate(&config.services, repos).map_err(|fault| {
        let location = format!("{}, in [services.{}]", file.display(), fault.service);
        Error::usage(Code::Config, format!("{location}: {}", fault.message)).hint(fault.hint)
    })
}

/// Fails if some repo's `needs` names a repo that is not in the workspace.
fn check_needs(config: &Config, repos: &[RepoName], file: &Path) -> Result<()> {
    for repo in repos {
        for needed in config.repo(repo).needs {
            if !repos.contains(&needed) {
                let location = format!("{}, in `needs`", file.display());
                return Err(unknown_repo(&needed, &location, repos));
            }
        }
    }
    Ok(())
}

fn unknown_repo(name: &RepoName, location: &str, known: &[RepoName]) -> Error {
    let message = format!("{location}: there is no repo `{name}` here");
    let hint = suggest::hint(name.as_str(), known.iter().map(RepoName::as_str));
    Error::usage(Code::Config, message).hint(hint)
}

/// Refuses a protected path that is a file's full path. A pattern that starts with `/` is read from
/// the top of the repo, so it would protect nothing.
fn refuse_full_paths(config: &Config, root: &Path, file: &Path) -> Result<()> {
    let Some((pattern, meant)) = config.gate.protected.full_path_below(root) else {
        return Ok(());
    };
    // In a repo at `/app`, the pattern `/app/db` may well mean a folder `app/db`.
    if root.join(pattern.trim_start_matches('/')).exists() {
        return Ok(());
    }
    let file = file.display();
    let message = format!("{file}: the protected path `{pattern}` would match nothing");
    Err(Error::usage(Code::Config, message).hint(format!("write it as `{meant}`")))
}

/// Returns a warning if the member's own file has keys that have no effect in a workspace.
pub fn ignored_keys(config: &Config, member: &RepoName) -> Option<Error> {
    let keys = config.ignored_keys(member);
    if keys.is_empty() {
        return None;
    }
    let keys = suggest::quoted(keys);
    let message = format!("a workspace ignores {keys} in {member}/{CONFIG}");
    let hint = format!("copy the settings that should apply to the workspace's own {CONFIG}");
    Some(Error::usage(Code::Config, message).hint(hint))
}

fn personal_layer(host: &Host) -> Result<Layer> {
    match host.personal_config() {
        Some(path) => read_layer(&path),
        None => Ok(Layer::default()),
    }
}

/// Parses one configuration file. A file that does not exist sets nothing.
fn read_layer(path: &Path) -> Result<Layer> {
    if !path.exists() {
        return Ok(Layer::default());
    }
    parse_layer(path, &read_text(path)?)
}

fn parse_layer(path: &Path, text: &str) -> Result<Layer> {
    Layer::parse(text).map_err(|invalid| {
        let message = at_line(path, invalid.line, &invalid.message);
        Error {
            hint: invalid.hint,
            ..Error::usage(Code::Config, message)
        }
    })
}

/// Reads a file in UTF-8, or in the UTF-16 that Windows tools mark as such.
pub fn read_text(path: &Path) -> Result<String> {
    let unreadable = |message: String| Error::usage(Code::Unreadable, message);
    let bytes = read_up_to_limit(path)
        .at("read", path)
        .map_err(|error| unreadable(error.message))?;
    let text = match orc_model::text::decode(&bytes) {
        Ok(text) => text,
        // The limit may have cut a character in half.
        Err(_) if bytes.len() as u64 == READ_LIMIT => {
            let message = format!("{} is larger than {} MiB", path.display(), READ_LIMIT >> 20);
            return Err(unreadable(message));
        }
        Err(error) => {
            let message = at_line(path, error.line, &error.to_string());
            return Err(unreadable(message).hint("save the file as UTF-8"));
        }
    };
    if let Some(index) = text.split('\n').position(|line| line.contains('\0')) {
        let message = at_line(path, index + 1, "there is a NUL character");
        return Err(unreadable(message).hint("remove it, or save the file as UTF-8"));
    }
    Ok(text)
}

fn read_up_to_limit(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(READ_LIMIT).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn at_line(path: &Path, line: usize, problem: &str) -> String {
    format!("{}, line {line}: {problem}", path.display())
}
