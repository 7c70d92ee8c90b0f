//! Talks to forges, the hosts of pull requests, through one trait.

mod download;
mod etags;
mod forge;
mod gitea;
mod github;
mod http;
mod json;
mod remote_url;
mod site;
mod status;
mod token;

pub use orc_model::landing::merge_rules::MergeRules;
pub use orc_model::readiness::{Check, CheckState, PullState, Readiness, Reviews};

pub use self::forge::{Comment, Edit, Forge, Head, Merging, NewPull, Pull, Remark, Slug, Thread};
pub use self::remote_url::RemoteUrls;
pub use self::site::Site;
