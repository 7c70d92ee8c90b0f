//! Decides which settings a copy keeps, whatever the format of the file.

use crate::toolchains::credentials::{
    holds_credential, is_credential_name, is_proxy_name, without_url_credentials,
};

/// A setting. Its key begins with those of the tables around it, joined by dots.
pub struct Entry {
    pub key: String,
    pub value: String,
}

/// Says whom a copy of the settings is for.
#[derive(Clone, Copy, Debug)]
pub struct Audience {
    /// Whether it is for `setup`, which gets the registries' credentials.
    pub gets_credentials: bool,
    /// Whether the job shares the machine's network, and so needs the user's own proxy.
    pub uses_own_proxy: bool,
}

pub(super) struct Filter {
    pub audience: Audience,
    pub local_keys: &'static [&'static str],
}

impl Filter {
    /// Tells whether a key is left out, with all that is below it.
    pub fn drops(&self, key: &str) -> bool {
        // pip takes `_` for `-`, and yarn takes flags as keys.
        let plain = key.trim_start_matches('-').replace('_', "-");
        let is_local = self
            .local_keys
            .iter()
            .any(|local| local.replace('_', "-") == plain);
        is_local || (is_proxy_name(key) && !self.audience.uses_own_proxy) || self.hides(key)
    }

    /// Tells whether a key is a credential that the audience does not get.
    pub fn hides(&self, key: &str) -> bool {
        !self.audience.gets_credentials && is_credential_name(key)
    }

    /// Returns what the audience may see of a value, or `None` if that is nothing.
    pub fn value(&self, value: &str) -> Option<String> {
        if self.audience.gets_credentials {
            return Some(value.into());
        }
        let value = without_url_credentials(value);
        (!holds_credential(&value)).then_some(value)
    }
}
