//! Answers what the configuration alone says about an environment.

use orc_model::config::Config;
use orc_model::config::services::Mode;

/// Tells whether `orc.toml` asks for an environment.
///
/// A compose file that merely exists does not count, or every landing would need Docker.
pub fn is_configured(config: &Config) -> bool {
    !config.services.is_empty() || config.env.mode == Some(Mode::Compose)
}

/// Returns the configuration that an environment depends on, as text to hash.
pub fn definition(config: &Config) -> String {
    serde_json::json!([config.services, config.env]).to_string()
}

/// Returns the mode that the configuration chooses or implies.
pub(super) fn mode(config: &Config) -> Mode {
    match config.env.mode {
        Some(mode) => mode,
        None if config.services.is_empty() => Mode::Compose,
        None => Mode::Host,
    }
}
