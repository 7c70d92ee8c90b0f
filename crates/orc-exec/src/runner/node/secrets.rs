//! Finds the secrets of a node, which the sandbox has to hide.
//!
//! A job runs as Nomad's own user, which is usually root, so no file mode keeps a worker out.

use std::path::{Path, PathBuf};

use orc_sys::files;
use orc_sys::host::Host;

use crate::runner::wire::variable;

/// Where Nomad, the servers that usually run beside it, and the system keep their secrets.
const USUAL_PATHS: &[&str] = &[
    "/etc/consul.d",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/nomad",
    "/etc/nomad.d",
    "/etc/pki/tls/private",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssl/private",
    "/etc/vault.d",
    "/opt/consul",
    "/opt/nomad/tls",
    "/opt/vault",
];

/// The folders in Nomad's `data_dir` with the allocations, the client's state and the server's.
const DATA_FOLDERS: [&str; 3] = ["alloc", "client", "server"];

/// The keys of Nomad's configuration whose value is the path of a secret.
const SECRET_SETTINGS: [&str; 3] = ["key_file", "state_dir", "alloc_mounts_dir"];

/// Returns the paths to hide. Some of them may not exist.
pub fn paths(host: &Host) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = USUAL_PATHS.iter().map(PathBuf::from).collect();
    paths.extend(host.var(variable::KEY).map(|key| host.cwd.join(key)));
    if let Some(own_folder) = host.var("NOMAD_ALLOC_DIR") {
        paths.extend(data_around(Path::new(own_folder)));
    }
    if let Some(agent) = Agent::find() {
        paths.extend(agent.secrets());
    }
    paths
}

/// Returns the folders of all allocations and of Nomad's state. `own_folder` is this job's, which is
/// `<data_dir>/alloc/<id>/alloc` unless `alloc_dir` is set.
fn data_around(own_folder: &Path) -> Vec<PathBuf> {
    let Some(allocations) = own_folder.ancestors().nth(2) else {
        return Vec::new();
    };
    let Some(data_dir) = allocations.parent() else {
        return Vec::new();
    };
    if allocations.ends_with("alloc") {
        return DATA_FOLDERS.map(|name| data_dir.join(name)).into();
    }
    vec![allocations.to_owned()]
}

/// The process `nomad agent`.
struct Agent {
    arguments: Vec<String>,
    cwd: PathBuf,
}

impl Agent {
    /// Looks for the agent among this process's ancestors. One that has been restarted since it
    /// started the job is not among them.
    fn find() -> Option<Self> {
        let mut process = PathBuf::from("/proc/self");
        loop {
            let status = std::fs::read_to_string(process.join("status")).ok()?;
            let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
            process = Path::new("/proc").join(parent.trim());
            let command_line = std::fs::read(process.join("cmdline")).ok()?;
            let command_line = String::from_utf8_lossy(&command_line);
            let arguments: Vec<String> = command_line.split('\0').map(String::from).collect();
            if arguments.get(1).is_some_and(|command| command == "agent") {
                let cwd = process.join("cwd").read_link().unwrap_or("/".into());
                return Some(Self { arguments, cwd });
            }
        }
    }

    /// Returns the agent's configuration files, which may hold tokens, and the secrets that they
    /// name.
    fn secrets(&self) -> Vec<PathBuf> {
        let mut secrets = Vec::new();
        let mut data_dirs = self.flag_values("data-dir");
        for file in self.config_files() {
            let text = std::fs::read_to_string(&file).unwrap_or_default();
            for key in SECRET_SETTINGS {
                secrets.extend(self.paths_under_key(&text, key));
            }
            data_dirs.extend(self.paths_under_key(&text, "data_dir"));
            secrets.push(file);
        }
        for data_dir in data_dirs {
            secrets.extend(DATA_FOLDERS.map(|name| data_dir.join(name)));
        }
        secrets
    }

    /// Returns the files that `-config` names. Of a folder, Nomad reads the HCL and JSON files.
    fn config_files(&self) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for path in self.flag_values("config") {
            if path.is_file() {
                found.push(path);
                continue;
            }
            for file in files::children(&path) {
                let extension = file.extension().unwrap_or_default();
                if extension == "hcl" || extension == "json" {
                    found.push(file);
                }
            }
        }
        found
    }

    /// Returns the paths that are given as `-flag PATH` or `-flag=PATH`, with one dash or two.
    fn flag_values(&self, flag: &str) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for (index, argument) in self.arguments.iter().enumerate() {
            let (name, value) = match argument.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (
                    argument.as_str(),
                    self.arguments.get(index + 1).map(String::as_str),
                ),
            };
            if name.starts_with('-') && name.trim_start_matches('-') == flag {
                paths.extend(value.map(|value| self.cwd.join(value)));
            }
        }
        paths
    }

    /// Returns each path that is written as `key = "PATH"` in HCL or as `"key": "PATH"` in JSON.
    fn paths_under_key(&self, text: &str, key: &str) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for after_key in text.split(key).skip(1) {
            let rest = after_key.trim_start_matches('"').trim_start();
            if let Some(value) = rest.strip_prefix(['=', ':'])
                && let Some(quoted) = value.trim_start().strip_prefix('"')
                && let Some((path, _)) = quoted.split_once('"')
                && !path.is_empty()
            {
                paths.push(self.cwd.join(path));
            }
        }
        paths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_allocations_and_the_state_beside_them_are_secret() {
        assert_eq!(
            data_around(Path::new("/data/alloc/1f/alloc")),
            ["/data/alloc", "/data/client", "/data/server"].map(PathBuf::from)
        );
        assert_eq!(
            data_around(Path::new("/srv/jobs/1f/alloc")),
            [PathBuf::from("/srv/jobs")]
        );
        assert!(data_around(Path::new("/1f/alloc")).is_empty());
    }

    #[test]
    fn the_agents_configuration_and_the_keys_that_it_names_are_secret() {
        let scratch = tempfile::tempdir().unwrap();
        let cwd = scratch.path();
        let hcl = "tls {\n  ca_file = \"ca.pem\"\n  key_file = \"/keys/node.pem\"\n}";
        files::write(&cwd.join("conf/tls.hcl"), hcl).unwrap();
        files::write(&cwd.join("conf/README"), "").unwrap();
        let json = r#"{"data_dir":"data","vault":{"key_file": "vault.pem"},"state_dir":""}"#;
        files::write(&cwd.join("more.json"), json).unwrap();
        let arguments = ["nomad", "agent", "-config", "conf", "--config=more.json"];
        let agent = Agent {
            arguments: arguments.map(String::from).into(),
            cwd: cwd.into(),
        };
        let expected = [
            "/keys/node.pem",
            "conf/tls.hcl",
            "vault.pem",
            "more.json",
            "data/alloc",
            "data/client",
            "data/server",
        ];
        assert_eq!(agent.secrets(), expected.map(|path| cwd.join(path)));
    }
}
