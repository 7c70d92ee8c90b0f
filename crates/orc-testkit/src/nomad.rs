//! A real Nomad on loopback: one server, and client nodes that each have their own folders.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::Env;
use crate::repo::write;
use crate::{Invocation, Relay, Running, Workspace, wait_until};

/// Stops on drop, with all that its nodes have started.
pub struct Cluster {
    program: PathBuf,
    /// What Nomad's CLI, and orc, need to reach it.
    variables: Vec<(String, String)>,
    agents: Vec<Running>,
    /// The processes of nodes that have been cut off.
    frozen: Vec<Pid>,
    folder: TempDir,
}

fn descendants(root: Pid) -> Vec<Pid> {
    let parent_of = |folder: PathBuf| {
        let stat = std::fs::read_to_string(folder.join("stat")).ok()?;
        let pid = |text: &str| Pid::from_raw(text.parse().ok()?);
        Some((
            pid(stat.split(' ').next()?)?,
            pid(stat.rsplit_once(") ")?.1.split(' ').nth(1)?)?,
        ))
    };
    let all: Vec<_> = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| parent_of(entry.path()))
        .collect();
    let (mut family, mut next) = (vec![root], 0);
    while let Some(parent) = family.get(next).copied() {
        family.extend(
            all.iter()
                .filter(|(_, own)| *own == parent)
                .map(|(child, _)| *child),
        );
        next += 1;
    }
    family
}

fn signal_all(pids: &[Pid], signal: Signal) {
    pids.iter().for_each(|pid| _ = kill_process(*pid, signal));
}

impl Cluster {
    /// The nodes are `n1` and so on, and jobs find that name in `$NODE`. The server is no node. With `secure`, it
    /// wants TLS from its clients, a token, and the namespace `agents`.
    pub fn start(program: &Path, nodes: usize, secure: bool) -> Self {
        let folder = tempfile::Builder::new()
            .prefix("orc-nomad-")
            .tempdir()
            .unwrap();
        let mut cluster = Self {
            program: program.into(),
            variables: Vec::new(),
            agents: Vec::new(),
            frozen: Vec::new(),
            folder,
        };
        if secure {
            [
                "ca create",
                "cert create -server",
                "cert create -client",
                "cert create -cli",
            ]
            .iter()
            .for_each(|args| _ = cluster.nomad(&format!("tls {args}")));
        }
        // Held until all are known, so that none is given twice.
        let listeners: Vec<_> = (0..3 * (nodes + 1))
            .map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap())
            .collect();
        let ports: Vec<_> = listeners
            .into_iter()
            .map(|listener| listener.local_addr().unwrap().port())
            .collect();
        for (number, own) in ports.chunks(3).enumerate() {
            let agent = cluster.agent(number, own, ports[1], secure);
            cluster.agents.push(agent);
        }
        let mut variables = vec![(
            "NOMAD_ADDR",
            format!(
                "http{}://127.0.0.1:{}",
                if secure { "s" } else { "" },
                ports[0]
            ),
        )];
        if secure {
            let files = [
                ("NOMAD_CACERT", "nomad-agent-ca.pem"),
                ("NOMAD_CLIENT_CERT", "global-cli-nomad.pem"),
                ("NOMAD_CLIENT_KEY", "global-cli-nomad-key.pem"),
            ];
            variables.extend(files.map(|(name, file)| (name, cluster.file(file))));
            variables.push(("NOMAD_TLS_SERVER_NAME", "server.global.nomad".into()));
        }
        cluster.variables = variables
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .collect();
        if secure {
            let mut token = Value::Null;
            wait_until("Nomad has a leader", || {
                token = serde_json::from_str(&cluster.cli("acl bootstrap -json").run().stdout)
                    .unwrap_or_default();
                !token.is_null()
            });
            cluster.variables.push((
                "NOMAD_TOKEN".into(),
                token["SecretID"].as_str().unwrap().into(),
            ));
            cluster.nomad("namespace apply agents");
            cluster
                .variables
                .push(("NOMAD_NAMESPACE".into(), "agents".into()));
        }
        wait_until("Nomad's nodes are ready", || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            let listed: Vec<Value> =
                serde_json::from_str(&cluster.cli("node status -json").run().stdout)
                    .unwrap_or_default();
            listed
                .iter()
                .filter(|node| {
                    node["Status"] == "ready" && node["Drivers"]["raw_exec"]["Healthy"] == true
                })
                .count()
                == nodes
        });
        cluster
    }

    pub fn file(&self, name: &str) -> String {
        self.folder.path().join(name).to_string_lossy().into_owned()
    }

    /// By default Nomad would probe the metadata addresses of clouds, look for Consul, and check for updates.
    fn agent(&self, number: usize, ports: &[u16], server: u16, secure: bool) -> Running {
        let (name, loopback) = (format!("n{number}"), "127.0.0.1");
        let mut settings = json!({
            "name": name,
            "data_dir": self.file(&format!("{name}/data")),
            "log_level": "warn",
            "disable_update_check": true,
            "bind_addr": loopback,
            "advertise": {"http": loopback, "rpc": loopback, "serf": loopback},
            "ports": {"http": ports[0], "rpc": ports[1], "serf": ports[2]},
            "consul": {"address": format!("unix://{}", self.file("no-consul")), "server_auto_join": false, "client_auto_join": false, "auto_advertise": false},
            "acl": {"enabled": secure},
        });
        let role = if number == 0 { "server" } else { "client" };
        if number == 0 {
            settings[role] = json!({"enabled": true, "bootstrap_expect": 1});
        } else {
            let denied = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault";
            settings[role] = json!({
                "enabled": true,
                "servers": [format!("{loopback}:{server}")],
                "network_interface": "lo",
                "cpu_total_compute": 2000,
                "memory_total_mb": 16000,
                "min_dynamic_port": 20000 + number * 4000,
                "max_dynamic_port": 23999 + number * 4000,
                "options": {"fingerprint.denylist": denied, "driver.allowlist": "raw_exec"},
            });
            settings["plugin"] = json!({"raw_exec": {"config": {"enabled": true}}});
        }
        if secure {
            let [certificate, key] =
                ["", "-key"].map(|end| self.file(&format!("global-{role}-nomad{end}.pem")));
            let authority = self.file("nomad-agent-ca.pem");
            settings["tls"] = json!({"http": true, "rpc": true, "verify_https_client": true, "ca_file": authority, "cert_file": certificate, "key_file": key});
        }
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
        let mut env = Env::from([("PATH".into(), std::env::var_os("PATH").unwrap_or_default())]);
        env.extend(
            [("CHECKPOINT_DISABLE", "1"), ("GIT_CONFIG_NOSYSTEM", "1")]
                .map(|(name, value)| (name.into(), value.into())),
        );
        env.extend(
            self.variables
                .iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        Invocation::new(&self.program, args, self.folder.path(), &env)
    }

    #[track_caller]
    pub fn nomad(&self, args: &str) -> String {
        self.cli(args).run().succeeds().stdout
    }

    /// Points the workspace's commands at it.
    pub fn serve(&self, ws: &Workspace) {
        self.variables
            .iter()
            .for_each(|(name, value)| _ = ws.env(name, value));
    }

    /// Points the workspace's commands at a relay to its API, which a test can close.
    pub fn relay(&self, ws: &Workspace) -> Relay {
        let (_, address) = self
            .variables
            .iter()
            .find(|(name, _)| name == "NOMAD_ADDR")
            .unwrap();
        let relay = Relay::to(address.trim_start_matches("http://").parse().unwrap());
        ws.env("NOMAD_ADDR", format!("http://{}", relay.address));
        relay
    }

    /// `how` is the flags of `nomad node drain`.
    pub fn drain(&self, node: &str, how: &str) {
        let listed: Vec<Value> = serde_json::from_str(&self.nomad("node status -json")).unwrap();
        let id = listed.iter().find(|listed| listed["Name"] == node).unwrap()["ID"]
            .as_str()
            .unwrap();
        self.nomad(&format!("node drain {how} -yes -detach {id}"));
    }

    /// The ids of the jobs that it has, in any state.
    pub fn jobs(&self) -> Vec<String> {
        let listed = self.nomad("job status");
        listed
            .lines()
            .filter_map(|line| {
                line.split(' ')
                    .next()
                    .filter(|id| id.starts_with("orc-"))
                    .map(Into::into)
            })
            .collect()
    }

    /// Kills the node's agent, and freezes all that it has started, as if its machine had dropped off the network.
    pub fn cut_off(&mut self, node: &str) {
        let agent = &mut self.agents[node[1..].parse::<usize>().unwrap()];
        let family = descendants(agent.pid());
        signal_all(&family, Signal::STOP);
        agent.signal(Signal::KILL);
        self.frozen.extend(&family[1..]);
    }

    /// Lets the jobs of the nodes that were cut off go on.
    pub fn thaw(&self) {
        signal_all(&self.frozen, Signal::CONT);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let families = self
            .agents
            .iter()
            .flat_map(|agent| descendants(agent.pid()).split_off(1));
        // An id that has been given out again since is no process of this cluster's.
        let is_ours = |pid: &Pid| {
            let environment = std::fs::read(format!("/proc/{}/environ", pid.as_raw_nonzero()))
                .unwrap_or_default();
            String::from_utf8_lossy(&environment).contains(&self.file(""))
        };
        signal_all(
            &Vec::from_iter(families.chain(self.frozen.iter().copied().filter(is_ours))),
            Signal::KILL,
        );
        self.agents.clear();
        // As root, Nomad mounts a tmpfs for each job's secrets, and leaves those of a node that was killed.
        let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap_or_default();
        for mount in mounts
            .lines()
            .filter_map(|line| line.split(' ').nth(1))
            .filter(|path| path.starts_with(&self.file("")))
        {
            let _ = rustix::mount::unmount(mount, rustix::mount::UnmountFlags::DETACH);
        }
    }
}
