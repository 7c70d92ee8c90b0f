//! Notices when a custom agent probably needs a model's key that the sandbox withholds.

use orc_model::sandbox::{Denial, DenialKind};
use orc_sys::host::{Env, Host};

use super::{Agent, Problem};

/// The variables in which programs commonly expect a model's key.
const MODEL_KEYS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_API_KEY",
    "DEEPSEEK_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "XAI_API_KEY",
];

/// Tells whether `denial` is of a model's key, which only an agent should be given.
pub(super) fn is_model_key(denial: &Denial) -> bool {
    denial.kind == DenialKind::Variable && MODEL_KEYS.contains(&denial.name.as_str())
}

impl Agent {
    /// Says which keys of the user's a custom agent with the variables `env` lacks, and how to pass
    /// one.
    ///
    /// Returns `None` if it has a key already, or if `hosts = []` says that it calls no model.
    pub fn withheld_keys(&self, host: &Host, env: &Env) -> Option<Problem> {
        let is_secret = |name: &str| name.ends_with("_KEY") || name.ends_with("_TOKEN");
        let has_a_key = env.keys().any(|name| is_secret(&name.to_string_lossy()));
        if self.is_built_in() || self.hosts.as_ref().is_some_and(Vec::is_empty) || has_a_key {
            return None;
        }
        let mut withheld = MODEL_KEYS.to_vec();
        withheld.retain(|key| host.var(key).is_some());
        let example = withheld.first()?;
        let name = &self.name;
        Some(Problem {
            message: format!(
                "the agent `{name}` does not get {} from your environment",
                withheld.join(" or ")
            ),
            hint: format!(
                "if it needs a key, run `orc allow --agent {name} {example}`, which sets \
                 `env.{example} = \"${example}\"` under [agents.{name}] in orc.toml"
            ),
        })
    }
}
