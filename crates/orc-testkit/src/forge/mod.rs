//! Forges on loopback, on which tests act as people.

mod gitea;
mod gitea_server;
mod github;
mod test_forge;

pub use self::gitea::Gitea;
pub use self::github::{FakeGithub, Fault, Job, RepoSettings, Request, TokenKind};
pub use self::test_forge::{By, FORK_OWNER, ORC_USER, OWNER, PullView, TestForge};
