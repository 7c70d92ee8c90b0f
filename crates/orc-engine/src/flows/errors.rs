//! Reports the failures of several repos as one error.

use orc_model::error::{Error, Result};

/// Returns every value, or one error that holds every repo's message.
///
/// The user then need not meet the failures one run at a time.
pub(super) fn collect_all<T>(results: Vec<Result<T>>) -> Result<Vec<T>> {
    let errors: Vec<&Error> = results
        .iter()
        .filter_map(|result| result.as_ref().err())
        .collect();
    if errors.len() < 2 || errors.iter().any(|error| error.stops_everything()) {
        return results.into_iter().collect();
    }
    let messages: Vec<String> = errors.iter().map(|error| error.in_full()).collect();
    Err(Error {
        message: messages.join("\n"),
        hint: None,
        ..errors[0].clone()
    })
}
