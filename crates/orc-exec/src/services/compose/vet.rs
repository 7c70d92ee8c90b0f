//! Keeps a compose file, which a worker may have edited, from reaching the host through Docker.
//!
//! The keys that may be used are listed, so that one which Compose gains later is refused too.

use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value};

const TOP: &str = "name version services volumes networks secrets configs";
const SERVICE: &str = "attach build cap_drop command configs cpu_shares cpus depends_on deploy dns dns_opt dns_search \
    domainname entrypoint environment expose extra_hosts group_add healthcheck hostname image init labels links \
    mem_limit mem_reservation memswap_limit networks pids_limit platform ports pull_policy read_only restart scale \
    secrets shm_size stdin_open stop_grace_period stop_signal tmpfs tty ulimits user volumes working_dir";
const BUILD: &str = "args context dockerfile dockerfile_inline labels no_cache platforms pull secrets shm_size target";

/// These would clash between flows, or hide a service's output from orc.
const DROPPED: [&str; 4] = ["container_name", "develop", "logging", "profiles"];

/// The entry of `allow` that leaves mounts of the trees writable.
const WRITABLE: &str = "writable_mounts";

pub struct Limits<'a> {
    pub trees: &'a [PathBuf],
    pub allow: &'a [String],
}

type Verdict = Result<(), String>;

impl Limits<'_> {
    /// Takes the normal form that `docker compose config` prints.
    pub fn apply(&self, model: &mut Map<String, Value>) -> Verdict {
        self.only("the file", model, TOP)?;
        for (name, service) in members(model.get_mut("services")) {
            self.service(&format!("service `{name}`"), service)?;
        }
        for (kind, keys) in [
            ("volumes", "labels"),
            ("networks", "labels internal attachable enable_ipv6"),
            ("secrets", "labels file"),
            ("configs", "labels file content"),
        ] {
            for (name, it) in members(model.get_mut(kind)) {
                let what = format!("`{name}` under `{kind}`");
                // A fixed name would be shared with other flows, or be that of the user's own data.
                if !it.contains_key("external") {
                    it.remove("name");
                }
                it.retain(|key, value| {
                    key != "driver" || !matches!(value.as_str(), Some("local" | "bridge"))
                });
                self.only(&what, it, &format!("name {keys}"))?;
                it.get("file")
                    .map_or(Ok(()), |file| self.path(&what, text(file)))?;
            }
        }
        Ok(())
    }

    fn service(&self, what: &str, service: &mut Map<String, Value>) -> Verdict {
        service.retain(|key, _| !DROPPED.contains(&key.as_str()));
        self.only(what, service, SERVICE)?;
        drop_unset(service.get_mut("environment"));
        if service
            .get("deploy")
            .is_some_and(|deploy| deploy.pointer("/resources/reservations/devices").is_some())
        {
            self.allowed(what, "devices")?;
        }
        if let Some(build) = service.get_mut("build") {
            let build = build
                .as_object_mut()
                .ok_or_else(|| format!("{what} has a `build` that is no table"))?;
            self.only(what, build, BUILD)?;
            drop_unset(build.get_mut("args"));
            let context = build.get("context").map(text).unwrap_or_default();
            self.path(what, context)?;
            let dockerfile =
                Path::new(context).join(build.get("dockerfile").map_or("Dockerfile", text));
            self.path(what, &dockerfile.to_string_lossy())?;
            // What is built would replace the user's image of that name, and another flow's.
            service.remove("image");
        }
        for mount in service
            .get_mut("volumes")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            match text(&mount["type"]) {
                "volume" | "tmpfs" => {}
                "bind" => self.bind(what, mount)?,
                other => self.allowed(what, &format!("{other}_mounts"))?,
            }
        }
        Ok(())
    }

    fn bind(&self, what: &str, mount: &mut Value) -> Verdict {
        let source = text(&mount["source"]).to_owned();
        self.path(what, &source)?;
        // A container could otherwise put a symlink where the next one mounts, or leave files that only root removes.
        if !self.allows(WRITABLE) && !self.allows(&source) {
            mount["read_only"] = true.into();
            mount["bind"] = Map::new().into();
        }
        Ok(())
    }

    fn only(&self, what: &str, table: &mut Map<String, Value>, keys: &str) -> Verdict {
        let is_known = |key: &str| keys.split_whitespace().any(|known| known == key);
        let is_blank = |key: &str, value: &Value| {
            key == "ipam" && value.as_object().is_some_and(Map::is_empty)
        };
        table.retain(|key, value| {
            !key.starts_with("x-") && !value.is_null() && !is_blank(key, value)
        });
        table
            .keys()
            .filter(|key| !is_known(key))
            .try_for_each(|key| self.allowed(what, key))
    }

    fn path(&self, what: &str, written: &str) -> Verdict {
        let path = Path::new(written);
        // Docker makes what is missing, so the part that exists decides where the rest will be.
        let existing = path
            .ancestors()
            .find(|part| part.symlink_metadata().is_ok());
        let real = existing.and_then(|part| part.canonicalize().ok());
        let is_plain = path.is_absolute()
            && !written.contains('$')
            && (existing == Some(path)
                || path.components().all(|part| part != Component::ParentDir));
        let is_inside =
            real.is_some_and(|real| self.trees.iter().any(|tree| real.starts_with(tree)));
        if is_plain && is_inside {
            Ok(())
        } else {
            self.allowed(what, written)
        }
    }

    fn allows(&self, entry: &str) -> bool {
        self.allow.iter().any(|allowed| allowed == entry)
    }

    fn allowed(&self, what: &str, entry: &str) -> Verdict {
        self.allows(entry).then_some(()).ok_or_else(|| {
            format!(
                "{what} uses `{entry}`, which can reach outside the flow's trees and containers. Take it out, or add \
                 \"{entry}\" to `allow` under [env] in orc.toml."
            )
        })
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn members(table: Option<&mut Value>) -> impl Iterator<Item = (&String, &mut Map<String, Value>)> {
    let entries = table.and_then(Value::as_object_mut).into_iter().flatten();
    entries.filter_map(|(name, value)| Some((name, value.as_object_mut()?)))
}

/// A variable that had no value in the sandbox would get the user's when Compose reads the file again outside it.
fn drop_unset(variables: Option<&mut Value>) {
    if let Some(Value::Object(variables)) = variables {
        variables.retain(|_, value| !value.is_null());
    }
}
