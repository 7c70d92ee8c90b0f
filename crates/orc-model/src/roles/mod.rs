//! The roles that an agent can be given, and the instructions that go with each.

use minijinja::{Environment, UndefinedBehavior};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use crate::names::RepoName;
use crate::suggest;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Planner,
    Implementer,
    TestAuthor,
    Fixer,
    Reviewer,
    Qa,
    Investigator,
}

/// The values that a template can use.
///
/// For a role that works on several repos, `repo` is empty and `sibling_repos` lists them all.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs<'a> {
    pub repo: &'a str,
    pub repo_path: &'a str,
    pub sibling_repos: &'a [RepoName],
    pub cross_repo_contract: &'a str,
}

/// The variables of a template. `default` holds the role's built-in text, so that a template can
/// extend that text instead of replacing it.
const VARIABLES: [&str; 5] = [
    "repo",
    "repoPath",
    "siblingRepos",
    "crossRepoContract",
    "default",
];

/// A Jinja template that is known to be valid, and to use only the variables that orc provides.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(String);

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let invalid =
            |error: minijinja::Error| format!("the prompt is not a valid template: {error}");
        let jinja = jinja();
        let template = jinja.template_from_str(&text).map_err(invalid)?;
        for name in template.undeclared_variables(false) {
            let is_global = jinja.globals().any(|(global, _)| global == name);
            if !is_global && !VARIABLES.contains(&name.as_str()) {
                let hint = suggest::hint(&name, VARIABLES);
                return Err(format!("the prompt has no input `{name}`; {hint}"));
            }
        }
        fill(&text, &Inputs::default(), "").map_err(invalid)?;
        Ok(Self(text))
    }
}

fn jinja() -> Environment<'static> {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Lenient);
    jinja
}

fn fill(template: &str, inputs: &Inputs, default: &str) -> Result<String, minijinja::Error> {
    #[derive(Serialize)]
    struct All<'a> {
        #[serde(flatten)]
        inputs: &'a Inputs<'a>,
        default: &'a str,
    }
    jinja().render_str(template, minijinja::value::Serde(All { inputs, default }))
}

impl Role {
    fn built_in(self) -> &'static str {
        match self {
            Self::Planner => include_str!("planner.md"),
            Self::Implementer => include_str!("implementer.md"),
            Self::TestAuthor => include_str!("test_author.md"),
            Self::Fixer => include_str!("fixer.md"),
            Self::Reviewer => include_str!("reviewer.md"),
            Self::Qa => include_str!("qa.md"),
            Self::Investigator => include_str!("investigator.md"),
        }
    }

    /// Returns what the agent is told about its role, from the user's template if there is one.
    ///
    /// The task and the form of the answer are not part of this text, so no template can break
    /// them.
    pub fn instructions(
        self,
        custom: Option<&Template>,
        inputs: &Inputs,
    ) -> Result<String, String> {
        let failed = |error: minijinja::Error| {
            format!("the prompt under [roles.{self}] cannot be filled in: {error}")
        };
        let built_in = fill(self.built_in(), inputs, "").map_err(failed)?;
        match custom {
            Some(Template(text)) => fill(text, inputs, &built_in).map_err(failed),
            None => Ok(built_in),
        }
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn every_built_in_template_is_valid() {
        for role in Role::iter() {
            Template::try_from(role.built_in().to_owned()).unwrap();
        }
    }

    #[test]
    fn an_override_gets_the_inputs_and_the_built_in_text() {
        let own = "{{ repo }} {{ repoPath }} {{ siblingRepos | join('+') }} {{ crossRepoContract }} {{ default }}";
        let siblings = &[RepoName::new("ui"), RepoName::new("docs")];
        let inputs = Inputs {
            repo: "api",
            repo_path: "/p",
            sibling_repos: siblings,
            cross_repo_contract: "<a>",
        };
        let text = Role::Implementer
            .instructions(Some(&own.to_owned().try_into().unwrap()), &inputs)
            .unwrap();
        assert!(
            text.starts_with("api /p ui+docs <a> Do what the task asks"),
            "{text}"
        );
    }

    #[test]
    fn a_slip_in_a_template_is_refused_with_the_nearest_name() {
        let refusal = |text: &str| Template::try_from(text.to_owned()).unwrap_err();
        assert!(refusal("{% if repo %}{{ repopath }}{% endif %}").contains("`repoPath`"));
        assert!(refusal("{{ repo").contains("not a valid template"));
    }
}
