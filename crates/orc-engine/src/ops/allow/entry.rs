//! Works out whether each argument of `orc allow` is a host, a port, a path or a variable.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use orc_exec::denials::{as_configured, warning};
use orc_model::error::{Code, Error, Result};
use orc_model::sandbox::{Denial, DenialKind, HostRule};
use orc_model::text::visible;
use orc_sys::host::Host;
use orc_sys::sandbox::expand;

pub struct Request {
    /// The hosts, ports, paths and variables, as the user has typed them.
    pub names: Vec<String>,
    pub kind: Option<KindFlag>,
    /// The agent that alone gets the hosts, ports and variables.
    pub agent: Option<String>,
}

/// The flag that says what the arguments are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KindFlag {
    Host,
    Variable,
    Write,
    Socket,
}

/// Returns the entries that `request` asks for, each with what it gives away.
pub(super) fn parse_all(host: &Host, request: &Request) -> Result<Vec<Denial>> {
    let mut entries = Vec::new();
    for name in &request.names {
        let mut entry = parse(host, name, request)?;
        let is_network = matches!(entry.kind, DenialKind::Host | DenialKind::Port);
        let is_one_variable = entry.kind == DenialKind::Variable && !name.ends_with('*');
        if request.agent.is_some() && !is_network && !is_one_variable {
            let message = format!(
                "--agent takes only hosts, ports and single variables, and `{name}` is none of them"
            );
            return Err(Error::usage(Code::Usage, message).hint("allow it without --agent"));
        }
        entry.agent.clone_from(&request.agent);
        entry.warning = warning(host, &entry);
        entries.push(entry);
    }
    let has_no_path = !entries.iter().any(|entry| entry.kind == DenialKind::Write);
    if request.kind == Some(KindFlag::Write) && has_no_path {
        return Err(Error::usage(Code::Usage, "--write needs a path")
            .hint("write a path that does not exist yet as `./NAME`"));
    }
    Ok(entries)
}

fn parse(host: &Host, name: &str, request: &Request) -> Result<Denial> {
    if name.is_empty() || name.contains(char::is_control) {
        let message = format!("`{}` is no host, port, path or variable", visible(name));
        return Err(Error::usage(Code::Usage, message));
    }
    let exists = host.cwd.join(name).exists();
    let is_path = name.starts_with(['/', '~', '.'])
        || (name.contains('/') && (exists || name.starts_with('$')));
    let is_host = name.contains(['.', ':']) || name.bytes().all(|byte| byte.is_ascii_digit());
    match request.kind {
        Some(KindFlag::Host) => parse_host(name),
        Some(KindFlag::Variable) => parse_variable(name),
        Some(KindFlag::Socket) => parse_path(host, name, DenialKind::Socket),
        Some(KindFlag::Write) if is_path || exists => parse_path(host, name, DenialKind::Write),
        _ if is_path => parse_path(host, name, DenialKind::Read),
        _ if is_host && (!exists || request.agent.is_some()) => parse_host(name),
        _ if !exists && !name.contains(char::is_lowercase) => parse_variable(name),
        _ => Err(Error::usage(
            Code::Usage,
            format!("cannot tell whether `{name}` is a host, a path or a variable"),
        )
        .hint(format!(
            "pass --host or --env, or write a path as `./{name}`"
        ))),
    }
}

fn parse_host(name: &str) -> Result<Denial> {
    let rule: HostRule = name
        .parse()
        .map_err(|why: String| Error::usage(Code::Usage, why))?;
    if rule.to_string() == "open" {
        return Err(
            Error::usage(Code::Usage, "`open` would lift every limit on the network")
                .hint("if you mean that, set `network = \"open\"` under [sandbox] in orc.toml"),
        );
    }
    let kind = match rule {
        HostRule::LocalPort(_) => DenialKind::Port,
        _ => DenialKind::Host,
    };
    Ok(Denial::new(kind, rule.to_string()))
}

fn parse_variable(name: &str) -> Result<Denial> {
    let stem = name.strip_suffix('*').unwrap_or(name);
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    if stem.is_empty() || !stem.bytes().all(is_name_byte) {
        // What follows a `=` may be a secret.
        let shown = name.split('=').next().unwrap_or_default();
        let message = format!("the argument that begins with `{shown}` is no name of a variable");
        return Err(Error::usage(Code::Usage, message)
            .hint("give only the name, as in `DATABASE_URL` or `'MYAPP_*'`"));
    }
    Ok(Denial::new(DenialKind::Variable, name))
}

/// Reads a path, which may be relative to the current folder. A socket needs no flag.
fn parse_path(host: &Host, name: &str, mut kind: DenialKind) -> Result<Denial> {
    let Some(path) = expand(host, &host.cwd, name) else {
        let message = format!("`{name}` begins with a variable that is not set");
        return Err(Error::usage(Code::Usage, message));
    };
    if is_socket(&path) {
        kind = DenialKind::Socket;
    }
    Ok(Denial::new(kind, as_configured(&path, host.home())))
}

fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.file_type().is_socket())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kind_is_plain_from_the_name_or_has_to_be_given() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        orc_sys::files::write(&home.join("notes.txt"), "").unwrap();
        let host = Host::new(&home, "orc".into(), [("HOME".into(), home.clone().into())]).unwrap();
        for (name, kind, expected) in [
            ("https://Example.com/a", None, "the host `example.com:443`"),
            ("*.example.com", None, "the host `*.example.com`"),
            ("5432", None, "the local port `localhost:5432`"),
            ("MYAPP_*", None, "the variable `MYAPP_*`"),
            ("./a/../notes.txt", None, "reading `~/notes.txt`"),
            ("~/out", Some(KindFlag::Write), "writing `~/out`"),
            ("db", Some(KindFlag::Host), "the host `db`"),
            ("db", None, "refused"),
            ("notes.txt", None, "refused"),
            ("example.com", Some(KindFlag::Write), "refused"),
            ("open", Some(KindFlag::Host), "refused"),
            ("*", None, "refused"),
            ("KEY=1", None, "refused"),
            ("70000", None, "refused"),
        ] {
            let request = Request {
                names: vec![name.into()],
                kind,
                agent: None,
            };
            let parsed = parse_all(&host, &request).map(|entries| entries[0].to_string());
            assert_eq!(parsed.as_deref().unwrap_or("refused"), expected, "{name}");
        }
    }
}
