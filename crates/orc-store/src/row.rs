//! Converts between columns and the model's types.
//!
//! The model knows nothing of SQLite, so its types cannot implement `FromSql`. Their serde forms
//! are those of `--json`, which leave out stored fields, so serde cannot read rows either.

use std::str::FromStr;

use rusqlite::types::FromSqlError;
use rusqlite::{Result, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) trait Columns {
    /// Reads a type that any text converts to, such as an id, a name or a path.
    fn text<T: From<String>>(&self, column: &str) -> Result<T>;
    fn optional_text<T: From<String>>(&self, column: &str) -> Result<Option<T>>;
    /// Reads an enum, and fails on text that names none of its variants.
    fn parsed<T: FromStr>(&self, column: &str) -> Result<T>;
    fn optional_parsed<T: FromStr>(&self, column: &str) -> Result<Option<T>>;
    /// Reads a value that [`to_json`] wrote.
    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T>;
}

impl Columns for Row<'_> {
    fn text<T: From<String>>(&self, column: &str) -> Result<T> {
        self.get::<_, String>(column).map(T::from)
    }

    fn optional_text<T: From<String>>(&self, column: &str) -> Result<Option<T>> {
        Ok(self.get::<_, Option<String>>(column)?.map(T::from))
    }

    fn parsed<T: FromStr>(&self, column: &str) -> Result<T> {
        parse(column, self.get_ref(column)?.as_str()?)
    }

    fn optional_parsed<T: FromStr>(&self, column: &str) -> Result<Option<T>> {
        match self.get_ref(column)?.as_str_or_null()? {
            Some(text) => Ok(Some(parse(column, text)?)),
            None => Ok(None),
        }
    }

    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        let text = self.get_ref(column)?.as_str()?;
        serde_json::from_str(text).map_err(|error| FromSqlError::Other(error.into()).into())
    }
}

fn parse<T: FromStr>(column: &str, text: &str) -> Result<T> {
    text.parse().map_err(|_| {
        let message = format!("unknown {column} `{text}`");
        FromSqlError::Other(message.into()).into()
    })
}

/// Returns the text that a JSON column holds for `value`.
pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the store's values have only strings for keys")
}
