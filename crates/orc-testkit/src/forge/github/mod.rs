//! A stateful stand-in for GitHub Enterprise on loopback, over real bare repos. It needs only git.

mod actions;
mod graphql;
mod graphql_schema;
mod hosted;
mod message;
mod openapi;
mod people;
mod rest;
mod rest_pulls;
mod rest_reply;
mod server;
mod settings;

pub use self::actions::Job;
pub use self::message::Request;
pub use self::server::{FakeGithub, Fault};
pub use self::settings::{RepoSettings, TokenKind};
