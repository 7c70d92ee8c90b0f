//! Keeps track of the listening sockets that a job may connect to: its own, and those of its flow's
//! services, whatever ports they have chosen.

use std::collections::HashSet;
use std::path::PathBuf;

use super::socket_tables::Inode;
use crate::files;
use crate::sandbox::Services;

pub struct Servers {
    own: HashSet<Inode>,
    /// The folder with an empty file for each socket of a service. No job can write there.
    services_folder: Option<PathBuf>,
    is_service: bool,
}

impl Servers {
    pub fn new(services: Option<&Services>) -> Self {
        Self {
            own: HashSet::new(),
            services_folder: services.map(|services| services.socket_folder.join("listeners")),
            is_service: services.is_some_and(|services| services.is_service),
        }
    }

    pub fn is_service(&self) -> bool {
        self.is_service
    }

    pub fn add_unix(&mut self, inode: Inode) {
        self.own.insert(inode);
    }

    pub fn add_tcp(&mut self, inode: Inode) {
        self.own.insert(inode);
        if self.is_service
            && let Some(folder) = &self.services_folder
        {
            // The ports that orc has leased to the service stay reachable even if this fails.
            let _ = files::write(&folder.join(inode.to_string()), "");
        }
    }

    /// Tells whether `inodes` holds a socket, and only such as the job may connect to.
    pub fn include_all(&self, inodes: &[Inode]) -> bool {
        !inodes.is_empty() && inodes.iter().all(|inode| self.include(*inode))
    }

    fn include(&self, inode: Inode) -> bool {
        let is_listed = |folder: &PathBuf| folder.join(inode.to_string()).exists();
        self.own.contains(&inode) || self.services_folder.as_ref().is_some_and(is_listed)
    }
}
