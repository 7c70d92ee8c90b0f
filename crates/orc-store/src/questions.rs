//! The questions that workers have asked, and their answers.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::records::{Answer, Question};
use rusqlite::Row;

use crate::Db;

fn read_question(row: &Row) -> rusqlite::Result<Question> {
    let author: Option<String> = row.get("answered_by")?;
    let answer: Option<String> = row.get("answer")?;
    Ok(Question {
        text: row.get("text")?,
        answer: author
            .zip(answer)
            .map(|(author, text)| Answer { author, text }),
    })
}

impl Db<'_> {
    /// Records a question of the task's worker, and keeps it as a note too.
    pub fn add_question(&self, task: &TaskId, text: &str) -> Result<()> {
        let sql = "INSERT INTO questions (task, text) VALUES (?, ?)";
        self.execute(sql, [task.as_str(), text])?;
        self.note(task, "orc", &Question::note_of_question(text))
    }

    /// Records the answer to the task's latest question, and keeps it as a note too.
    pub fn answer_question(&self, task: &TaskId, author: &str, text: &str) -> Result<()> {
        let sql = "UPDATE questions SET answer = ?, answered_by = ?
                   WHERE rowid = (SELECT max(rowid) FROM questions WHERE task = ?)";
        self.execute(sql, [text, author, task.as_str()])?;
        self.note(task, author, &Question::note_of_answer(text))
    }

    /// Returns the slots that are reserved only for the conversation of a worker that has asked a
    /// question. Their work is saved.
    pub fn slots_awaiting_answer(&self) -> Result<Vec<PathBuf>> {
        let sql = "
            SELECT slot FROM tasks JOIN attempts ON attempts.id = continues
            WHERE continues IS NOT NULL AND attention_code = 'question' AND slot IS NOT NULL
            EXCEPT SELECT slot FROM attempts WHERE unsaved OR outcome IS NULL";
        self.names(sql, [])
    }

    /// Returns the questions that the task's workers have asked, oldest first.
    pub fn questions(&self, task: &TaskId) -> Result<Vec<Question>> {
        let sql = "SELECT * FROM questions WHERE task = ? ORDER BY rowid";
        self.all(sql, [task.as_str()], read_question)
    }
}
