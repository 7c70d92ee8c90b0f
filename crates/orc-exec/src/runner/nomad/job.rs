//! The text of a job. It holds no secret, no prompt and nothing of `[agents]`.

use orc_git::Repo;
use orc_model::records::RemoteJob;
use serde_json::{Value, json};

use super::Nomad;
use crate::runner::wire;
use crate::runner::wire::variable;

/// The name of the job's one group, one task and one port.
pub const TASK: &str = "orc";

/// Time to stop the worker and save its work.
const KILL_TIMEOUT_NS: u64 = 25_000_000_000;

/// It gets the most that any of `repos` asks for, and the constraints of all.
pub fn describe(nomad: &Nomad, job: &RemoteJob, repos: &[&Repo], shunned: &[String]) -> Value {
    let settings = &nomad.settings;
    let constraints = repos
        .iter()
        .flat_map(|repo| &repo.settings.constraints)
        .map(|constraint| &constraint.0);
    let constraints = constraints.map(
        |[left, operator, right]| json!({"LTarget": left, "Operand": operator, "RTarget": right}),
    );
    let shun = |node| json!({"LTarget": "${node.unique.id}", "Operand": "=", "RTarget": node, "Weight": -100});
    let mut env = json!({
        variable::VERSION: wire::VERSION,
        variable::DIGEST: wire::digest(&job.secret),
        variable::ADDRESS: format!("${{NOMAD_ADDR_{TASK}}}"),
        variable::DIR: settings.dir,
    });
    if let Some((certificate, key)) = settings.tls_cert.as_ref().zip(settings.tls_key.as_ref()) {
        (env[variable::CERT], env[variable::KEY]) = (json!(certificate), json!(key));
    }
    let templates = settings.variables.iter().map(|path| {
        let lines = "{{ range .Tuples }}{{ .K }}={{ .V | toJSON }}\n{{ end }}";
        let text = format!("{{{{ with nomadVar {} }}}}{lines}{{{{ end }}}}", json!(path));
        json!({"EmbeddedTmpl": text, "DestPath": "secrets/orc.env", "Envvars": true, "ChangeMode": "noop", "Perms": "0600"})
    });
    let megabytes = repos
        .iter()
        .map(|repo| repo.settings.memory.0.div_ceil(1 << 20))
        .max();
    json!({
        "ID": job.id,
        "Type": "batch",
        "Datacenters": settings.datacenters,
        "NodePool": settings.node_pool,
        "Constraints": constraints.collect::<Vec<_>>(),
        "Affinities": shunned.iter().map(shun).collect::<Vec<_>>(),
        "TaskGroups": [{
            "Name": TASK,
            // orc owns the retries.
            "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
            "ReschedulePolicy": {"Attempts": 0, "Unlimited": false},
            "EphemeralDisk": {"SizeMB": 20},
            "Networks": [{"DynamicPorts": [{"Label": TASK}]}],
            "Tasks": [{
                "Name": TASK,
                "Driver": "raw_exec",
                "Config": {"command": nomad.command[0], "args": nomad.command[1..]},
                "Env": env,
                "Templates": templates.collect::<Vec<_>>(),
                "KillTimeout": KILL_TIMEOUT_NS,
                "LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1},
                "Resources": {"CPU": repos.iter().map(|repo| repo.settings.cpu).max(), "MemoryMB": megabytes},
            }],
        }],
    })
}
