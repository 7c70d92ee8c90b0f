//! Why the proxy has made no connection, in words for whoever reads the job's output.

use std::{fmt, io};

use orc_model::sandbox::{Connection, ConnectionOutcome, Endpoint};

#[derive(Debug)]
pub enum ConnectError {
    /// The job's rules do not allow it.
    Refused(Connection),
    /// It is allowed, but the host or the user's own proxy did not answer.
    Failed(Endpoint, io::Error),
}

impl fmt::Display for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(endpoint, error) => {
                write!(f, "orc's proxy cannot connect to {endpoint}: {error}")
            }
            Self::Refused(connection) => {
                write!(f, "orc's sandbox refused {}", connection.endpoint)?;
                if let ConnectionOutcome::RefusedAddress(address) = connection.outcome {
                    write!(f, ", because it resolves to {address}")?;
                }
                if let Some(rule) = connection.missing_rule() {
                    let rule = rule.to_string();
                    let word = shlex::try_quote(&rule).unwrap_or_default();
                    write!(f, "; to allow it, run `orc allow {word}`")?;
                }
                Ok(())
            }
        }
    }
}

impl std::error::Error for ConnectError {}
