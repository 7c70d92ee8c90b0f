//! Reads and writes Claude Code's login in the macOS Keychain, with the `security` program. This
//! runs outside the sandbox, which gives jobs no access to the Keychain.

use std::path::PathBuf;
use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_sys::files::IoContext;
use orc_sys::host::{Env, Host};
use orc_sys::process::{Input, Output, Program};
use sha2::{Digest, Sha256};

/// The path is fixed, because `PATH` may hold a folder that workers change.
pub(super) const SECURITY: &str = "/usr/bin/security";

/// A locked Keychain waits for a password, which nobody types at night.
const TIMEOUT: Duration = Duration::from_secs(10);

/// The longest command that `security -i` reads whole.
const MAX_LINE_BYTES: usize = 4000;

pub(super) struct KeychainItem {
    security: PathBuf,
    env: Env,
    account: String,
    service: String,
}

impl KeychainItem {
    /// Names the item with Claude Code's subscription.
    pub fn claude_login(host: &Host, security: PathBuf) -> Self {
        Self::of_claude(host, security, "-credentials")
    }

    /// Names the item with the API key that Claude Code creates at a login to the Console.
    pub fn claude_api_key(host: &Host, security: PathBuf) -> Self {
        Self::of_claude(host, security, "")
    }

    /// Each folder that `CLAUDE_CONFIG_DIR` names has items of its own, told apart by a hash.
    fn of_claude(host: &Host, security: PathBuf, kind: &str) -> Self {
        let mut service = format!("Claude Code{kind}");
        if let Some(folder) = host.var("CLAUDE_CONFIG_DIR") {
            let hash = Sha256::digest(folder.as_encoded_bytes());
            service = format!("{service}-{}", hex::encode(&hash[..4]));
        }
        Self {
            security,
            env: host.env.clone(),
            account: host.user(),
            service,
        }
    }

    /// Returns the item's secret, or `None` if there is no such item or the Keychain is locked.
    pub fn read(&self) -> Option<String> {
        let (account, service) = (&self.account, &self.service);
        let args = ["find-generic-password", "-a", account, "-s", service, "-w"];
        let output = self.run(&args, Input::None).ok()?;
        if output.code != Some(0) {
            return None;
        }
        let printed = output.stdout.trim_ascii();
        // A secret that is not plain ASCII is printed in hexadecimal.
        String::from_utf8(hex::decode(printed).unwrap_or_else(|_| printed.into())).ok()
    }

    pub fn write(&self, secret: &str) -> Result<()> {
        let (account, service) = (&self.account, &self.service);
        let encoded = hex::encode(secret);
        // On stdin, the secret does not show in the list of processes.
        let line =
            format!("add-generic-password -U -a \"{account}\" -s \"{service}\" -X {encoded}\n");
        let output = if line.len() <= MAX_LINE_BYTES {
            self.run(&["-i"], Input::Bytes(line.into()))?
        } else {
            let item = ["add-generic-password", "-U", "-a", account, "-s", service];
            self.run(&[&item[..], &["-X", &encoded]].concat(), Input::None)?
        };
        // With `-i`, the exit code does not always tell of a failure.
        if self.read().as_deref() == Some(secret) {
            return Ok(());
        }
        let why = String::from_utf8_lossy(&output.stderr);
        let message = format!("cannot write `{service}` to the Keychain: {}", why.trim());
        Err(Error::failed(Code::AgentAuth, message))
    }

    fn run(&self, args: &[&str], input: Input) -> Result<Output> {
        let mut program = Program::new([&self.security], "/", &self.env);
        program.argv.extend(args.iter().map(Into::into));
        program
            .output_within(input, Some(TIMEOUT))
            .at("run", &self.security)
    }
}
