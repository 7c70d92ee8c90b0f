//! A question that a worker has asked, with its answer.

/// A question that a worker ended its run with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    pub text: String,
    /// It is `None` while the task waits, and if the task was taken up again in another way.
    pub answer: Option<Answer>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub author: String,
    pub text: String,
}

impl Question {
    /// Returns the note that keeps the question `text` on its task, where a tracker gets it too.
    pub fn note_of_question(text: &str) -> String {
        format!("the worker asks: {text}")
    }

    /// Returns the note that keeps the answer `text` on its task.
    pub fn note_of_answer(text: &str) -> String {
        format!("answer: {text}")
    }

    /// Tells whether `note` only repeats this question or its answer.
    pub fn is_repeated_by(&self, note: &str) -> bool {
        note == Self::note_of_question(&self.text)
            || (self.answer.as_ref())
                .is_some_and(|answer| note == Self::note_of_answer(&answer.text))
    }
}
