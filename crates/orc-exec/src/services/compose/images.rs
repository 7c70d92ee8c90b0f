//! Makes every service that uses an image which the project builds get this build of it.
//!
//! A built image loses its fixed name, under which it would replace the user's image and another
//! flow's. Whatever still used that name would get an old image.

use std::collections::BTreeMap;
use std::path::Path;

use orc_model::names::RepoName;
use serde_json::{Map, Value};

/// A service that builds an image.
struct Builder {
    service: String,
    /// The names that the image would have without orc, each in its short form.
    names: Vec<String>,
    build: Value,
    platform: Option<Value>,
}

/// Removes the names of built images, and points the services and Dockerfiles that use such a name
/// at the build. The error says which name is ambiguous.
pub(super) fn use_own_builds(
    services: &mut Map<String, Value>,
    repo_by_service: &BTreeMap<String, RepoName>,
) -> Result<(), String> {
    let mut builders = Vec::new();
    for (name, repo) in repo_by_service {
        let service = &mut services[name];
        if service["build"].is_object() {
            builders.push(Builder::take_name(name, repo, service));
        }
    }
    for (name, service) in services.iter_mut() {
        let Value::Object(service) = service else {
            continue;
        };
        let mut own_builder = name.as_str();
        if let Some(Value::String(image)) = service.get("image")
            && let Some(builder) = find_builder(&builders, name, image)?
        {
            // Docker's cache makes the second build of the same context free.
            service.insert("build".into(), builder.build.clone());
            if let Some(platform) = &builder.platform {
                service.entry("platform").or_insert(platform.clone());
            }
            service.remove("image");
            service.remove("pull_policy");
            own_builder = &builder.service;
        }
        let Some(build) = service.get_mut("build") else {
            continue;
        };
        for image in images_used_by(&dockerfile_text(build)) {
            if let Some(builder) = find_builder(&builders, name, &image)?
                && builder.service != own_builder
            {
                build["additional_contexts"][&image] =
                    format!("service:{}", builder.service).into();
            }
        }
    }
    Ok(())
}

impl Builder {
    /// Describes a service that has a `build`, and removes its `image`.
    fn take_name(name: &str, repo: &RepoName, service: &mut Value) -> Self {
        let image = service.as_object_mut().and_then(|it| it.remove("image"));
        let names = match image {
            Some(Value::String(image)) => vec![short_name(&image).to_owned()],
            // Compose names the image after the project, and the project after its folder.
            _ => vec![
                format!("{repo}-{name}").to_lowercase(),
                format!("{repo}_{name}").to_lowercase(),
            ],
        };
        Self {
            service: name.into(),
            names,
            build: service["build"].clone(),
            platform: service.get("platform").cloned(),
        }
    }
}

/// Returns the builder of the `image` that the service `user` names, if the project builds it.
fn find_builder<'a>(
    builders: &'a [Builder],
    user: &str,
    image: &str,
) -> Result<Option<&'a Builder>, String> {
    let mut matching = builders
        .iter()
        .filter(|builder| builder.names.iter().any(|name| name == short_name(image)));
    let Some(first) = matching.next() else {
        return Ok(None);
    };
    match matching.find(|other| other.build != first.build) {
        None => Ok(Some(first)),
        Some(other) => Err(format!(
            "service `{user}` uses the image `{image}`, which `{}` and `{}` build differently. \
             Give one of them another `image`.",
            first.service, other.service
        )),
    }
}

/// Returns the name of an image without the parts that Docker assumes when they are left out.
fn short_name(image: &str) -> &str {
    let mut name = image;
    for prefix in ["index.docker.io/", "docker.io/", "library/"] {
        name = name.strip_prefix(prefix).unwrap_or(name);
    }
    name.strip_suffix(":latest").unwrap_or(name)
}

/// Returns the Dockerfile of `build`, whose path the policy has checked. If it cannot be read, it
/// counts as empty, and the build reports that.
fn dockerfile_text(build: &Value) -> String {
    if let Some(inline) = build["dockerfile_inline"].as_str() {
        return inline.into();
    }
    let context = Path::new(build["context"].as_str().unwrap_or_default());
    let path = context.join(build["dockerfile"].as_str().unwrap_or("Dockerfile"));
    if !path.is_file() {
        return String::new();
    }
    std::fs::read_to_string(path).unwrap_or_default()
}

/// Returns the images that a Dockerfile names in `FROM` and `COPY --from`, but not its own stages.
fn images_used_by(dockerfile: &str) -> Vec<String> {
    let mut images = Vec::new();
    let mut stages = Vec::new();
    for line in dockerfile.lines() {
        let mut words = line.split_whitespace();
        let instruction = words.next().unwrap_or_default();
        if instruction.eq_ignore_ascii_case("FROM") {
            let mut operands = words.filter(|word| !word.starts_with("--"));
            images.extend(operands.next());
            // This skips the word `AS`.
            stages.extend(operands.nth(1));
        } else if instruction.eq_ignore_ascii_case("COPY") {
            images.extend(words.find_map(|word| word.strip_prefix("--from=")));
        }
    }
    images.retain(|image| !stages.contains(image));
    images.into_iter().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn resolve(services: Value) -> Result<Value, String> {
        let mut services = services.as_object().unwrap().clone();
        let repos = services
            .keys()
            .map(|name| (name.clone(), RepoName::new("app")))
            .collect();
        use_own_builds(&mut services, &repos)?;
        Ok(services.into())
    }

    #[test]
    fn a_service_that_names_a_built_image_builds_it_too() {
        let build = json!({"context": "/none/web"});
        for (built, named) in [
            (json!("shop"), "shop"),
            (json!("shop:latest"), "docker.io/library/shop"),
            (json!("r.test/shop:dev"), "r.test/shop:dev"),
            (Value::Null, "app-web"),
        ] {
            let services = resolve(json!({
                "web": {"build": build, "image": built},
                "worker": {"image": named, "pull_policy": "always"},
                "old": {"image": "shop:1"},
            }));
            let expected = json!({
                "web": {"build": build},
                "worker": {"build": build},
                "old": {"image": "shop:1"},
            });
            assert_eq!(services.unwrap(), expected, "{named}");
        }
    }

    #[test]
    fn a_name_with_two_different_builds_is_refused() {
        let error = resolve(json!({
            "a": {"build": {"context": "/none/a"}, "image": "shop"},
            "b": {"build": {"context": "/none/b"}, "image": "shop"},
            "worker": {"image": "shop"},
        }));
        assert!(error.unwrap_err().contains("`a` and `b` build differently"));
    }

    #[test]
    fn a_dockerfile_that_starts_from_a_built_image_gets_that_build() {
        let dockerfile = "from --platform=linux/amd64 base AS tools\nFROM tools\n";
        let services = resolve(json!({
            "first": {"build": {"dockerfile_inline": "FROM base"}, "image": "base"},
            "second": {"build": {"context": "/none"}, "image": "tools"},
            "web": {"build": {"dockerfile_inline": dockerfile}},
        }))
        .unwrap();
        let contexts = |name: &str| services[name]["build"]["additional_contexts"].clone();
        assert_eq!(contexts("web"), json!({"base": "service:first"}));
        assert_eq!(contexts("first"), Value::Null);
    }
}
