//! Answers GraphQL queries with only the fields that they select.

use std::collections::BTreeMap;

use graphql_parser::query::{self, Definition, OperationDefinition, Selection};
use serde_json::{Map, Value, json};

use super::graphql_schema::{self, Field, Selections};
use super::hosted::{Hosted, Note, Thread};
use super::message::{PAGE_SIZE, Reply};
use crate::forge::test_forge::OWNER;
use crate::json::text;

/// Answers a query for a thread or a pull request. Fails if the query does not fit `schema`.
pub fn serve(
    repos: &mut BTreeMap<String, Hosted>,
    body: &Value,
    schema: Option<&Value>,
) -> Result<Reply, String> {
    let document = graphql_parser::parse_query::<&str>(text(&body["query"]))
        .map_err(|error| error.to_string())?;
    let [Definition::Operation(OperationDefinition::Query(query))] = &document.definitions[..]
    else {
        return Err("the fake takes one named query".into());
    };
    if let Some(schema) = schema {
        graphql_schema::check_query(schema, query)?;
    }
    let variables = &body["variables"];
    let found = if variables["id"].is_string() {
        find_thread(repos, &variables["id"])
    } else {
        find_pull(repos, variables)
    };
    let json = match found {
        Some(data) => json!({"data": select(&data, &query.selection_set, variables)?}),
        None => {
            let error = json!({"type": "NOT_FOUND", "message": "Could not resolve to a node."});
            json!({"data": null, "errors": [error]})
        }
    };
    Ok(Reply::new(200, json))
}

/// Returns all the data that a query for the thread with this id may select from.
fn find_thread(repos: &BTreeMap<String, Hosted>, id: &Value) -> Option<Value> {
    let pulls = repos.values().flat_map(|repo| &repo.pulls);
    let threads = pulls.flat_map(|pull| &pull.threads);
    let node = threads.map(thread_json).find(|node| node["id"] == *id)?;
    Some(json!({"node": node}))
}

/// Returns all the data that a query for the pull request named by `variables` may select from.
fn find_pull(repos: &mut BTreeMap<String, Hosted>, variables: &Value) -> Option<Value> {
    if variables["owner"] != OWNER {
        return None;
    }
    let repo = repos.get_mut(text(&variables["name"]))?;
    repo.sync();
    let pull = repo
        .pulls
        .iter()
        .find(|pull| variables["number"] == pull.number)?;
    let reviews = match pull.verdict() {
        Some(state) => json!([{"state": state}]),
        None => json!([]),
    };
    let threads: Vec<Value> = pull.threads.iter().map(thread_json).collect();
    Some(json!({"repository": {"pullRequest": {
        "reviewDecision": repo.decision(pull),
        "latestOpinionatedReviews": reviews,
        "reviewThreads": threads,
    }}}))
}

fn thread_json(thread: &Thread) -> Value {
    let comments: Vec<Value> = thread.notes.iter().map(comment_json).collect();
    json!({
        "id": format!("PRRT_{}", thread.notes[0].id),
        "isResolved": thread.resolved,
        "path": thread.path,
        "line": thread.line,
        "originalLine": thread.line,
        "comments": comments,
    })
}

fn comment_json(note: &Note) -> Value {
    json!({
        "fullDatabaseId": note.id.to_string(),
        "state": "SUBMITTED",
        "body": note.body,
        "author": {"__typename": "User", "login": note.author},
    })
}

/// Returns the parts of `data` that the query selects.
fn select(data: &Value, selections: &Selections<'_>, variables: &Value) -> Result<Value, String> {
    if let Value::Array(list) = data {
        return list
            .iter()
            .map(|item| select(item, selections, variables))
            .collect();
    }
    if !data.is_object() {
        return Ok(data.clone());
    }
    let mut selected = Map::new();
    for selection in &selections.items {
        match selection {
            Selection::Field(field) => {
                selected.insert(field.name.into(), select_field(data, field, variables)?);
            }
            Selection::InlineFragment(fragment) => {
                if let Value::Object(fields) = select(data, &fragment.selection_set, variables)? {
                    selected.extend(fields);
                }
            }
            Selection::FragmentSpread(_) => return Err("the fake takes no named fragments".into()),
        }
    }
    Ok(selected.into())
}

/// Returns one field of `object`. A list is served as a connection, one page at a time.
fn select_field(object: &Value, field: &Field<'_>, variables: &Value) -> Result<Value, String> {
    let Some(value) = object.get(field.name) else {
        return Err(format!("the fake has no `{}`", field.name));
    };
    match value {
        Value::Array(list) if field.name != "nodes" => {
            let page = connection(list, page_start(field, variables));
            select(&page, &field.selection_set, variables)
        }
        _ => select(value, &field.selection_set, variables),
    }
}

/// Returns the index at which the field's `after` argument says to start.
fn page_start(field: &Field<'_>, variables: &Value) -> usize {
    for argument in &field.arguments {
        if let ("after", query::Value::Variable(name)) = argument {
            return text(&variables[*name]).parse().unwrap_or(0);
        }
    }
    0
}

fn connection(list: &[Value], start: usize) -> Value {
    let end = start + PAGE_SIZE;
    let nodes: Vec<&Value> = list.iter().skip(start).take(PAGE_SIZE).collect();
    json!({
        "pageInfo": {"hasNextPage": end < list.len(), "endCursor": end.to_string()},
        "nodes": nodes,
    })
}
