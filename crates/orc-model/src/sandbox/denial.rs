//! Something that the sandbox has refused a job, and the words that tell the user how to allow it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{Connection, ConnectionOutcome, Endpoint, HostRule};

/// How many denials one message names.
const MAX_NAMED: usize = 8;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DenialKind {
    Host,
    /// A port on the machine's loopback.
    Port,
    Read,
    Write,
    Socket,
    Variable,
}

impl DenialKind {
    /// Returns the key of `[sandbox]` that allows this kind.
    pub fn key(self) -> &'static str {
        match self {
            Self::Host | Self::Port => "network",
            Self::Read => "readable",
            Self::Write => "writable",
            Self::Socket => "sockets",
            Self::Variable => "env",
        }
    }
}

/// Something that the sandbox has refused a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Denial {
    pub kind: DenialKind,
    /// The host, port, path or variable, as `orc.toml` would name it.
    pub name: String,
    /// The agent that should get this host or variable, if no other job should.
    #[serde(default)]
    pub agent: Option<String>,
    /// What allowing it would give away, if that is more than its name says.
    #[serde(default)]
    pub warning: Option<String>,
}

impl Denial {
    pub fn new(kind: DenialKind, name: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.into(),
            agent: None,
            warning: None,
        }
    }

    /// Returns the denial of `endpoint`. Returns `None` if no host could have that name, since a
    /// job can ask for any text, such as a wildcard.
    pub fn of_endpoint(endpoint: &Endpoint) -> Option<Self> {
        let rule = HostRule::allowing(endpoint);
        let name = rule.to_string();
        // The setting reads a number as a local port, and `open` as no limit at all.
        if !endpoint.has_valid_host() || name.parse().as_ref() != Ok(&rule) || name == "open" {
            return None;
        }
        Some(match rule {
            HostRule::LocalPort(_) => Self::new(DenialKind::Port, name),
            _ => Self::new(DenialKind::Host, name),
        })
    }

    /// Returns the host or the port that was refused. A host without a port gets that of HTTPS.
    pub fn endpoint(&self) -> Option<Endpoint> {
        match self.kind {
            DenialKind::Host | DenialKind::Port => Endpoint::of_authority(&self.name, 443),
            _ => None,
        }
    }

    /// Returns what has to be allowed for `connection` to succeed, if it was refused.
    pub fn of_connection(connection: &Connection) -> Option<Self> {
        let endpoint = &connection.endpoint;
        match connection.outcome {
            ConnectionOutcome::Allowed { .. } => None,
            ConnectionOutcome::Refused => Self::of_endpoint(endpoint),
            ConnectionOutcome::RefusedAddress(address) => {
                let name = Self::of_endpoint(endpoint)?.name;
                let resolved = Endpoint::new(&address.to_string(), endpoint.port);
                let mut denial = Self::of_endpoint(&resolved)?;
                denial.name = HostRule::from(resolved).to_string();
                denial.warning = Some(format!(
                    "`{name}` resolves to this address, which allowing a name does not allow"
                ));
                Some(denial)
            }
        }
    }

    /// Tells whether both name the same access, whichever job was refused it.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.kind == other.kind && self.name == other.name
    }

    /// Returns the setting that allows it, such as `sandbox.network`.
    pub fn setting(&self) -> String {
        match &self.agent {
            Some(agent) if self.kind == DenialKind::Variable => format!("agents.{agent}.env"),
            Some(agent) => format!("agents.{agent}.hosts"),
            None => format!("sandbox.{}", self.kind.key()),
        }
    }

    /// Returns the command that allows it.
    pub fn command(&self) -> String {
        allow_command(std::slice::from_ref(self))
    }

    /// Returns the flags that `orc allow` needs to take the name for what it is.
    fn flags(&self) -> String {
        let mut flags = String::new();
        if let Some(agent) = &self.agent {
            flags += &format!(" --agent {}", shell_word(agent));
        }
        flags += match self.kind {
            DenialKind::Host if !self.name.contains(['.', ':']) => " --host",
            DenialKind::Variable if self.name != self.name.to_uppercase() => " --env",
            DenialKind::Write => " --write",
            DenialKind::Socket => " --socket",
            _ => "",
        };
        if self.name.starts_with('-') {
            flags += " --";
        }
        flags
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match self.kind {
            DenialKind::Host => write!(f, "the host `{name}`"),
            DenialKind::Port => write!(f, "the local port `{name}`"),
            DenialKind::Read => write!(f, "reading `{name}`"),
            DenialKind::Write => write!(f, "writing `{name}`"),
            DenialKind::Socket => write!(f, "the socket `{name}`"),
            DenialKind::Variable => write!(f, "the variable `{name}`"),
        }
    }
}

/// Returns a clause such as "the sandbox refused the host `example.com:443`".
pub fn describe_denials(denials: &[Denial]) -> String {
    let named = denials.iter().take(MAX_NAMED).map(Denial::to_string);
    let mut text = format!(
        "the sandbox refused {}",
        named.collect::<Vec<_>>().join(", ")
    );
    if denials.len() > MAX_NAMED {
        text += &format!(" and {} more", denials.len() - MAX_NAMED);
    }
    text
}

/// Returns the command line that allows the denials that [`describe_denials`] names.
pub fn allow_command(denials: &[Denial]) -> String {
    let mut commands: Vec<(String, String)> = Vec::new();
    for denial in denials.iter().take(MAX_NAMED) {
        let flags = denial.flags();
        let word = shell_word(&denial.name);
        match commands.iter_mut().find(|(known, _)| *known == flags) {
            Some((_, words)) => *words += &format!(" {word}"),
            None => commands.push((flags, word)),
        }
    }
    let commands = commands
        .iter()
        .map(|(flags, words)| format!("orc allow{flags} {words}"));
    commands.collect::<Vec<_>>().join(" && ")
}

/// Returns a hint that gives the command and the settings that allow `denials`, with what that
/// would give away.
pub fn allow_hint(denials: &[Denial]) -> String {
    let mut settings = Vec::new();
    let mut warnings = String::new();
    for denial in denials.iter().take(MAX_NAMED) {
        if !settings.contains(&denial.setting()) {
            settings.push(denial.setting());
        }
        if let Some(warning) = &denial.warning {
            warnings += &format!("; beware of `{}`: {warning}", denial.name);
        }
    }
    format!(
        "to allow that, run `{}`, which adds to {} in orc.toml{warnings}",
        allow_command(denials),
        crate::suggest::quoted(settings)
    )
}

/// Quotes `word` for a shell. A leading `~` may stay bare, because orc reads it as a shell does.
fn shell_word(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:@+,".contains(&byte);
    let rest = word.strip_prefix("~/").unwrap_or(word);
    if !word.is_empty() && rest.bytes().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_quotes_what_a_job_has_named_and_groups_it_by_flags() {
        let denials = [
            Denial::new(DenialKind::Host, "example.com:443"),
            Denial::new(DenialKind::Write, "~/it's $(here); x"),
            Denial::new(DenialKind::Read, "~/data/a.csv"),
            Denial::new(DenialKind::Host, "-rf"),
        ];
        assert_eq!(
            allow_command(&denials),
            r"orc allow example.com:443 ~/data/a.csv && orc allow --write '~/it'\''s $(here); x' && orc allow --host -- -rf"
        );
    }

    #[test]
    fn a_job_cannot_have_orc_suggest_more_than_one_host() {
        let name = |host, port| Denial::of_endpoint(&Endpoint::new(host, port)).map(|it| it.name);
        assert_eq!(name("Example.com", 8443).unwrap(), "example.com:8443");
        assert_eq!(name("example.com", 0).unwrap(), "example.com");
        assert_eq!(name("127.0.0.1", 5432).unwrap(), "localhost:5432");
        for (host, port) in [("*.com", 443), ("open", 0), ("22", 0), ("a b", 80)] {
            assert_eq!(name(host, port), None, "{host}");
        }
    }
}
