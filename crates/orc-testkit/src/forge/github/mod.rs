//! A stateful stand-in for GitHub Enterprise on loopback, over real bare repos. It needs only git.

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

pub use self::message::Request;
pub use self::server::{FakeGithub, Fault};
