//! A real Nomad on loopback: one server, and client nodes that each have their own folders.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::files::{temp_folder, write};
use crate::process::{Env, Invocation, Running};
use crate::process_tree::{descendants, environment_contains, signal_all};
use crate::relay::Relay;
use crate::wait::wait_until;
use crate::workspace::Workspace;

const LOOPBACK: &str = "127.0.0.1";

/// A running cluster. It stops on drop, with all the processes that its nodes have started.
pub struct Cluster {
    program: PathBuf,
    /// Whether it requires TLS, a token and a namespace.
    secure: bool,
    /// The environment variables that Nomad's CLI and orc need to reach it.
    variables: BTreeMap<&'static str, String>,
    /// The server, and then the client nodes in order.
    agents: Vec<Running>,
    /// The processes of nodes that have been cut off.
    frozen: Vec<Pid>,
    folder: TempDir,
}

/// The ports on which one agent listens.
struct Ports {
    http: u16,
    rpc: u16,
    serf: u16,
}

/// Returns free ports for that many agents.
fn free_ports(agents: usize) -> Vec<Ports> {
    // The listeners stay open until all ports are known, so that none is given out twice.
    let mut listeners = Vec::new();
    let mut next_port = || {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        listeners.push(listener);
        port
    };
    let mut ports = Vec::new();
    for _ in 0..agents {
        ports.push(Ports {
            http: next_port(),
            rpc: next_port(),
            serf: next_port(),
        });
    }
    ports
}

/// Returns the `client` section of the settings of the node with this number.
fn client_settings(number: usize, server_port: u16) -> Value {
    // By default Nomad would probe the metadata addresses of clouds, and look for Consul and Vault.
    let denied = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault";
    json!({
        "enabled": true,
        "servers": [format!("{LOOPBACK}:{server_port}")],
        "network_interface": "lo",
        "cpu_total_compute": 2000,
        "memory_total_mb": 16000,
        "min_dynamic_port": 20000 + number * 4000,
        "max_dynamic_port": 23999 + number * 4000,
        "options": {"fingerprint.denylist": denied, "driver.allowlist": "raw_exec"},
    })
}

fn is_ready(node: &Value) -> bool {
    node["Status"] == "ready" && node["Drivers"]["raw_exec"]["Healthy"] == true
}

impl Cluster {
    /// Starts a server and `nodes` client nodes. The nodes are `n1` and so on, and jobs find that
    /// name in `$NODE`. With `secure`, the cluster requires TLS, a token and the namespace `agents`.
    pub fn start(program: &Path, nodes: usize, secure: bool) -> Self {
        let mut cluster = Self {
            program: program.into(),
            secure,
            variables: BTreeMap::new(),
            agents: Vec::new(),
            frozen: Vec::new(),
            folder: temp_folder("orc-nomad-"),
        };
        if secure {
            cluster.create_certificates();
        }
        let ports = free_ports(nodes + 1);
        let server = &ports[0];
        for (number, own_ports) in ports.iter().enumerate() {
            let settings = cluster.agent_settings(number, own_ports, server.rpc);
            let agent = cluster.start_agent(number, &settings);
            cluster.agents.push(agent);
        }
        let scheme = if secure { "https" } else { "http" };
        let address = format!("{scheme}://{LOOPBACK}:{}", server.http);
        cluster.variables.insert("NOMAD_ADDR", address);
        if secure {
            cluster.set_tls_variables();
            cluster.create_token_and_namespace();
        }
        cluster.wait_for_nodes(nodes);
        cluster
    }

    fn create_certificates(&self) {
        self.nomad("tls ca create");
        for role in ["server", "client", "cli"] {
            self.nomad(&format!("tls cert create -{role}"));
        }
    }

    fn set_tls_variables(&mut self) {
        let variables = [
            ("NOMAD_CACERT", self.file("nomad-agent-ca.pem")),
            ("NOMAD_CLIENT_CERT", self.file("global-cli-nomad.pem")),
            ("NOMAD_CLIENT_KEY", self.file("global-cli-nomad-key.pem")),
            ("NOMAD_TLS_SERVER_NAME", "server.global.nomad".to_owned()),
        ];
        self.variables.extend(variables);
    }

    fn create_token_and_namespace(&mut self) {
        let mut token = Value::Null;
        wait_until("Nomad has a leader", || {
            let output = self.cli("acl bootstrap -json").run();
            token = serde_json::from_str(&output.stdout).unwrap_or_default();
            !token.is_null()
        });
        let secret = token["SecretID"].as_str().unwrap();
        self.variables.insert("NOMAD_TOKEN", secret.into());
        self.nomad("namespace apply agents");
        self.variables.insert("NOMAD_NAMESPACE", "agents".into());
    }

    fn wait_for_nodes(&self, count: usize) {
        wait_until("Nomad's nodes are ready", || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            let output = self.cli("node status -json").run();
            let nodes: Vec<Value> = serde_json::from_str(&output.stdout).unwrap_or_default();
            nodes.iter().filter(|node| is_ready(node)).count() == count
        });
    }

    /// Returns the path of a file in the cluster's folder.
    pub fn file(&self, name: &str) -> String {
        self.folder.path().join(name).to_string_lossy().into_owned()
    }

    /// Returns the settings of an agent. Number 0 is the server. They keep Nomad from looking for
    /// Consul and from checking for updates.
    fn agent_settings(&self, number: usize, ports: &Ports, server_port: u16) -> Value {
        let mut settings = json!({
            "name": format!("n{number}"),
            "data_dir": self.file(&format!("n{number}/data")),
            "log_level": "warn",
            "disable_update_check": true,
            "bind_addr": LOOPBACK,
            "advertise": {"http": LOOPBACK, "rpc": LOOPBACK, "serf": LOOPBACK},
            "ports": {"http": ports.http, "rpc": ports.rpc, "serf": ports.serf},
            "consul": {
                "address": format!("unix://{}", self.file("no-consul")),
                "server_auto_join": false,
                "client_auto_join": false,
                "auto_advertise": false,
            },
            "acl": {"enabled": self.secure},
        });
        let role = if number == 0 { "server" } else { "client" };
        if number == 0 {
            settings[role] = json!({"enabled": true, "bootstrap_expect": 1});
        } else {
            settings[role] = client_settings(number, server_port);
            settings["plugin"] = json!({"raw_exec": {"config": {"enabled": true}}});
        }
        if self.secure {
            settings["tls"] = json!({
                "http": true,
                "rpc": true,
                "verify_https_client": true,
                "ca_file": self.file("nomad-agent-ca.pem"),
                "cert_file": self.file(&format!("global-{role}-nomad.pem")),
                "key_file": self.file(&format!("global-{role}-nomad-key.pem")),
            });
        }
        settings
    }

    fn start_agent(&self, number: usize, settings: &Value) -> Running {
        let name = format!("n{number}");
        let file = self.file(&format!("{name}/agent.json"));
        write(Path::new(&file), &settings.to_string());
        let home = self.file(&format!("{name}/home"));
        std::fs::create_dir(&home).unwrap();
        self.cli("agent -config")
            .arg(file)
            .env("HOME", home)
            .env("NODE", name)
            .spawn()
    }

    fn cli(&self, args: &str) -> Invocation {
        let mut env = Env::from([
            ("PATH".into(), std::env::var_os("PATH").unwrap_or_default()),
            ("CHECKPOINT_DISABLE".into(), "1".into()),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ]);
        for (name, value) in &self.variables {
            env.insert(name.to_string(), value.into());
        }
        Invocation::new(&self.program, args, self.folder.path(), &env)
    }

    /// Runs Nomad's CLI, which must succeed, and returns its stdout.
    #[track_caller]
    pub fn nomad(&self, args: &str) -> String {
        self.cli(args).run().succeeds().stdout
    }

    /// Points the workspace's commands at this cluster.
    pub fn serve(&self, ws: &Workspace) {
        for (name, value) in &self.variables {
            ws.env(name, value);
        }
        ws.config("sandbox.env = ['SCRATCH', 'NODE']");
    }

    /// Points the workspace's commands at a relay to the cluster's API, which a test can close.
    pub fn relay(&self, ws: &Workspace) -> Relay {
        let address = self.variables["NOMAD_ADDR"].trim_start_matches("http://");
        let relay = Relay::to(address.parse().unwrap());
        ws.env("NOMAD_ADDR", format!("http://{}", relay.address));
        relay
    }

    /// Drains a node. `how` holds the flags of `nomad node drain`.
    pub fn drain(&self, node: &str, how: &str) {
        let id = self.node_id(node);
        self.nomad(&format!("node drain {how} -yes -detach {id}"));
    }

    pub fn node_id(&self, name: &str) -> String {
        let listed: Vec<Value> = serde_json::from_str(&self.nomad("node status -json")).unwrap();
        let node = listed.iter().find(|listed| listed["Name"] == name).unwrap();
        node["ID"].as_str().unwrap().into()
    }

    /// Returns the ids of orc's jobs, in any state.
    pub fn jobs(&self) -> Vec<String> {
        let table = self.nomad("job status");
        let ids = table.lines().filter_map(|line| line.split(' ').next());
        ids.filter(|id| id.starts_with("orc-"))
            .map(String::from)
            .collect()
    }

    /// Kills the node's agent and freezes all that it has started, as if its machine had dropped
    /// off the network.
    pub fn cut_off(&mut self, node: &str) {
        let number: usize = node[1..].parse().unwrap();
        let agent = &mut self.agents[number];
        let started = descendants(agent.pid());
        signal_all(&[agent.pid()], Signal::STOP);
        signal_all(&started, Signal::STOP);
        agent.signal(Signal::KILL);
        self.frozen.extend(started);
    }

    /// Lets the jobs of the nodes that were cut off go on.
    pub fn thaw(&self) {
        signal_all(&self.frozen, Signal::CONT);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let folder = self.file("");
        let mut processes = Vec::new();
        for agent in &self.agents {
            processes.extend(descendants(agent.pid()));
        }
        for &pid in &self.frozen {
            // The id may have been given to an unrelated process since.
            if environment_contains(pid, &folder) {
                processes.push(pid);
            }
        }
        signal_all(&processes, Signal::KILL);
        self.agents.clear();
        unmount_all_below(&folder);
    }
}

/// Removes leftover mounts. As root, Nomad mounts a tmpfs for each job's secrets, and a node that
/// was killed leaves them behind.
fn unmount_all_below(folder: &str) {
    let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap_or_default();
    for line in mounts.lines() {
        if let Some(path) = line.split(' ').nth(1)
            && path.starts_with(folder)
        {
            let _ = rustix::mount::unmount(path, rustix::mount::UnmountFlags::DETACH);
        }
    }
}
