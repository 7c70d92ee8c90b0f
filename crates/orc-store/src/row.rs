//! Reads the model's types out of a row, and writes lists into one.

use std::str::FromStr;

use rusqlite::types::FromSqlError;
use rusqlite::{Result, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub trait Columns {
    fn maybe<T: From<String>>(&self, column: &str) -> Result<Option<T>>;
    fn name<T: From<String>>(&self, column: &str) -> Result<T>;
    fn maybe_word<T: FromStr>(&self, column: &str) -> Result<Option<T>>;
    fn word<T: FromStr>(&self, column: &str) -> Result<T>;
    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T>;
}

impl Columns for Row<'_> {
    fn maybe<T: From<String>>(&self, column: &str) -> Result<Option<T>> {
        Ok(self.get::<_, Option<String>>(column)?.map(T::from))
    }

    fn name<T: From<String>>(&self, column: &str) -> Result<T> {
        self.get::<_, String>(column).map(T::from)
    }

    fn maybe_word<T: FromStr>(&self, column: &str) -> Result<Option<T>> {
        self.get_ref(column)?
            .as_str_or_null()?
            .map(|_| self.word(column))
            .transpose()
    }

    fn word<T: FromStr>(&self, column: &str) -> Result<T> {
        let text = self.get_ref(column)?.as_str()?;
        text.parse()
            .map_err(|_| FromSqlError::Other(format!("unknown {column} `{text}`").into()).into())
    }

    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        serde_json::from_str(self.get_ref(column)?.as_str()?)
            .map_err(|error| FromSqlError::Other(error.into()).into())
    }
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the store's values have only strings for keys")
}
