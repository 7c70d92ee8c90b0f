//! Loads a workspace's configuration, and the other text files that people write.

use std::io::Read;
use std::path::Path;

use orc_model::config::{Config, Layer, services};
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::{config, suggest};
use orc_sys::files::IoContext;
use orc_sys::host::Host;

use super::{CONFIG, Place};

/// Over the limit of any file that orc reads, so that each reader can name its own.
const READ_LIMIT: u64 = 16 << 20;

fn personal_layer(host: &Host) -> Result<Layer> {
    Ok(host
        .personal_config()
        .map(|path| layer(&path))
        .transpose()?
        .unwrap_or_default())
}

/// The user's defaults alone.
pub fn personal_config(host: &Host) -> Result<Config> {
    Ok(config::merge([personal_layer(host)?]))
}

pub fn load(host: &Host, place: &Place) -> Result<Config> {
    let personal = personal_layer(host)?;
    let path = place.root.join(CONFIG);
    let own = layer(&path)?;
    let names = place.repo_names();
    let unknown = |name: &RepoName, place_in_file: String| {
        Error::usage(
            Code::Config,
            format!("{place_in_file}: there is no repo `{name}` here"),
        )
        .hint(suggest::hint(
            name.as_str(),
            names.iter().map(RepoName::as_str),
        ))
    };
    if let Some((name, line)) = own.repos().iter().find(|(name, _)| !names.contains(name)) {
        return Err(unknown(name, format!("{}, line {line}", path.display())));
    }
    let mut config = config::merge([personal, own]);
    // Joining a workspace must not cost a repo its checks.
    for member in place
        .members
        .iter()
        .filter(|member| !place.lone && member.settings_file(CONFIG).is_file())
    {
        config.members.insert(
            member.name.clone(),
            config::merge([layer(&member.settings_file(CONFIG))?]),
        );
    }
    refuse_full_paths(&config, &place.root, &path)?;
    for member in &place.members {
        if let Some(own) = config.members.get(&member.name) {
            refuse_full_paths(own, &member.root, &member.settings_file(CONFIG))?;
        }
    }
    services::validate(&config.services, &names).map_err(|fault| {
        Error::usage(
            Code::Config,
            format!(
                "{}, in [services.{}]: {}",
                path.display(),
                fault.service,
                fault.message
            ),
        )
        .hint(fault.hint)
    })?;
    match names
        .iter()
        .flat_map(|name| config.repo(name).needs)
        .find(|needed| !names.contains(needed))
    {
        Some(needed) => Err(unknown(&needed, format!("{}, in `needs`", path.display()))),
        None => Ok(config),
    }
}

/// A pattern that starts with `/` is read from the top of the repo, so a file's full path would protect nothing.
fn refuse_full_paths(config: &Config, root: &Path, file: &Path) -> Result<()> {
    match config.gate.protected.full_path_below(root) {
        // In a repo at `/app`, the pattern `/app/db` may well mean a folder `app/db`.
        Some((pattern, meant)) if !root.join(pattern.trim_start_matches('/')).exists() => {
            let message = format!(
                "{}: the protected path `{pattern}` would match nothing",
                file.display()
            );
            Err(Error::usage(Code::Config, message).hint(format!("write it as `{meant}`")))
        }
        _ => Ok(()),
    }
}

/// What the member's own file sets in vain, if anything.
pub fn ignored_keys(config: &Config, member: &RepoName) -> Option<Error> {
    let keys = Some(config.ignored_keys(member)).filter(|keys| !keys.is_empty())?;
    let message = format!(
        "a workspace ignores {} in {member}/{CONFIG}",
        suggest::quoted(keys)
    );
    Some(Error::usage(Code::Config, message).hint(format!(
        "copy what should hold to the workspace's own {CONFIG}"
    )))
}

fn layer(path: &Path) -> Result<Layer> {
    if !path.exists() {
        return Ok(Layer::default());
    }
    Layer::parse(&read_text(path)?).map_err(|invalid| Error {
        hint: invalid.hint,
        ..Error::usage(
            Code::Config,
            format!(
                "{}, line {}: {}",
                path.display(),
                invalid.line,
                invalid.message
            ),
        )
    })
}

/// Reads UTF-8, or the UTF-16 that Windows tools mark as such.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(READ_LIMIT).read_to_end(&mut bytes));
    read.at("read", path)
        .map_err(|error| Error::usage(Code::Unreadable, error.message))?;
    let unreadable = |line: usize, what: &str| {
        Error::usage(
            Code::Unreadable,
            format!("{}, line {line}: {what}", path.display()),
        )
    };
    let text = match orc_model::text::decode(&bytes) {
        Ok(text) => text,
        // The limit may have cut a character in half.
        Err(_) if bytes.len() as u64 == READ_LIMIT => {
            let message = format!("{} is larger than {} MiB", path.display(), READ_LIMIT >> 20);
            return Err(Error::usage(Code::Unreadable, message));
        }
        Err(error) => {
            return Err(unreadable(error.line, &error.to_string()).hint("save the file as UTF-8"));
        }
    };
    match text.split('\n').position(|line| line.contains('\0')) {
        Some(index) => Err(unreadable(index + 1, "there is a NUL character")
            .hint("remove it, or save the file as UTF-8")),
        None => Ok(text),
    }
}
