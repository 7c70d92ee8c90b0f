//! How long orc keeps the logs and the refs of work that has landed.

use std::time::Duration;

pub const DAY: Duration = Duration::from_secs(24 * 3600);

/// For how many days after a landing its logs and its saved work stay.
pub const KEPT_DAYS: u32 = 14;

pub const MAX_AGE: Duration = DAY.saturating_mul(KEPT_DAYS);

/// Nothing younger is deleted, so the morning's report has all of the night's logs, and a check
/// that is still running keeps its own.
pub const MIN_AGE: Duration = DAY;

/// The oldest logs go early if those that could be deleted are larger than this together.
pub const MAX_LOG_BYTES: u64 = 1 << 30;

/// Takes the place of output that has been deleted.
pub const PRUNED_LOG: &str = "[orc: this log has been pruned, as old logs of landed work are]\n";

/// Returns how many files have to go for the rest to fit in `limit`. `sizes` are those of all
/// files, in the order in which they go.
pub fn count_over_limit(sizes: &[u64], limit: u64) -> usize {
    let mut total: u64 = sizes.iter().sum();
    let mut count = 0;
    while total > limit {
        total -= sizes[count];
        count += 1;
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_more_files_go_than_the_limit_requires() {
        assert_eq!(count_over_limit(&[], 0), 0);
        assert_eq!(count_over_limit(&[5, 1, 4], 10), 0);
        assert_eq!(count_over_limit(&[5, 1, 4], 9), 1);
        assert_eq!(count_over_limit(&[5, 1, 4], 3), 3);
    }
}
