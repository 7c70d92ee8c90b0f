//! Placeholder until the adapter arrives.
#![allow(unused)]
use super::*;
pub struct Gitea;
pub fn api_root(root: &str) -> String {
    root.into()
}
impl Gitea {
    pub fn new(http: super::http::Http, slug: Slug) -> Self {
        Self
    }
}
impl Forge for Gitea {
    fn user(&self) -> Result<String> {
        unreachable!()
    }
    fn can_write(&self, user: &str) -> Result<bool> {
        unreachable!()
    }
    fn pull(&self, number: u32) -> Result<Pull> {
        unreachable!()
    }
    fn find(&self, head: Head) -> Result<Option<Pull>> {
        unreachable!()
    }
    fn create(&self, new: &NewPull) -> Result<Pull> {
        unreachable!()
    }
    fn edit(&self, number: u32, edit: &Edit) -> Result<()> {
        unreachable!()
    }
    fn readiness(&self, pull: &Pull) -> Result<Readiness> {
        unreachable!()
    }
    fn set_status(&self, commit: &Oid, name: &str, state: CheckState, description: &str) -> Result<()> {
        unreachable!()
    }
    fn merge(&self, number: u32, head: &Oid, strategy: Strategy) -> Result<Merging> {
        unreachable!()
    }
    fn threads(&self, number: u32) -> Result<Vec<Thread>> {
        unreachable!()
    }
    fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
        unreachable!()
    }
    fn review(&self, pull: &Pull, body: &str, remarks: &[Remark]) -> Result<()> {
        unreachable!()
    }
}
