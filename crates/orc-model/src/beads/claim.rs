//! Decides what a run has to do in the tracker before it works on a bead.

use super::bead::Bead;
use super::tracker_state::{Standing, Viewer};

#[derive(Debug, PartialEq, Eq)]
pub enum Claim {
    /// The bead is in progress for this store already, or a person has overruled the tracker.
    NotNeeded,
    /// The bead is open and nobody's.
    Take,
    /// The bead is this store's, but not in progress. `bd update --claim` would refuse it.
    Resume,
    /// orc must not work on it, for this reason.
    Refused(String),
}

impl Bead {
    /// Returns how to claim the bead for a task that is about to run.
    ///
    /// `followed` is the last standing that the task has followed. If that held the task, a person
    /// has retried it since, and the same obstacle does not hold it again.
    pub fn claim(&self, viewer: &Viewer, followed: &Standing) -> Claim {
        let obstacle = match self.standing(viewer) {
            Standing::Closed if *followed == Standing::Closed => return Claim::NotNeeded,
            Standing::Closed => "it is closed in the tracker".to_owned(),
            Standing::Held(why) => why,
            Standing::Free if self.status == "in_progress" => return Claim::NotNeeded,
            Standing::Free if self.status != "open" || viewer.has_claimed(self) => {
                return Claim::Resume;
            }
            Standing::Free if self.assignee.is_empty() => return Claim::Take,
            Standing::Free => format!("it is assigned to {} in the tracker", self.assignee),
        };
        match followed {
            Standing::Held(overruled) if *overruled == obstacle => Claim::NotNeeded,
            _ => Claim::Refused(obstacle),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn claim(status: &str, assignee: &str, followed: &Standing) -> Claim {
        let row = json!({
            "id": "b-1", "title": "One", "status": status, "assignee": assignee,
            "metadata": {"orc_status": "blocked@here"},
        });
        let viewer = Viewer {
            store: "here".into(),
            now: jiff::Timestamp::UNIX_EPOCH,
        };
        let bead = Bead::parse(&row.to_string()).unwrap();
        bead.claim(&viewer, followed)
    }

    #[test]
    fn a_free_bead_is_taken_and_this_stores_own_is_kept() {
        for (status, assignee, expected) in [
            ("open", "", Claim::Take),
            ("in_progress", "orc-here", Claim::NotNeeded),
            ("open", "orc-here", Claim::Resume),
            ("blocked", "", Claim::Resume),
        ] {
            assert_eq!(claim(status, assignee, &Standing::Free), expected);
        }
    }

    #[test]
    fn another_bead_is_refused_until_a_person_overrules_that_very_reason() {
        for (status, assignee) in [
            ("in_progress", "ann"),
            ("in_progress", "orc-elsewhere"),
            ("open", "ann"),
            ("deferred", "orc-here"),
            ("closed", ""),
        ] {
            let Claim::Refused(why) = claim(status, assignee, &Standing::Held("other".into()))
            else {
                panic!("a bead that is {status} with `{assignee}` was not refused");
            };
            let overruled = Standing::Held(why);
            assert_eq!(claim(status, assignee, &overruled), Claim::NotNeeded);
        }
    }
}
