//! Runs jobs on a Nomad cluster: what orc sends to a node, and what it does there.

pub mod node;
pub mod nomad;
pub mod order;
pub mod tls;
pub mod wire;
