//! Answers GraphQL queries with only the fields that they select.

use std::collections::BTreeMap;

use graphql_parser::query::{self, Definition, OperationDefinition, Selection};
use serde_json::{Map, Value, json};

use super::graphql_schema::{self, Field, Operation, Selections};
use super::hosted::{Hosted, Note, Thread};
use super::message::{PAGE_SIZE, Reply};
use super::settings::TokenKind;
use crate::forge::test_forge::{By, ORC_USER, OWNER};
use crate::json::text;

/// Answers a query for the viewer, a thread or a pull request, or queues a pull request. Fails if
/// the request does not fit `schema`.
pub fn serve(
    repos: &mut BTreeMap<String, Hosted>,
    body: &Value,
    schema: Option<&Value>,
) -> Result<Reply, String> {
    let document = graphql_parser::parse_query::<&str>(text(&body["query"]))
        .map_err(|error| error.to_string())?;
    let operation = match &document.definitions[..] {
        [Definition::Operation(OperationDefinition::Query(query))] => Operation {
            root_type: "Query",
            variables: &query.variable_definitions,
            selections: &query.selection_set,
        },
        [Definition::Operation(OperationDefinition::Mutation(mutation))] => Operation {
            root_type: "Mutation",
            variables: &mutation.variable_definitions,
            selections: &mutation.selection_set,
        },
        _ => return Err("the fake takes one named query or mutation".into()),
    };
    if let Some(schema) = schema {
        graphql_schema::check_query(schema, &operation)?;
    }
    let variables = &body["variables"];
    let not_found = || "Could not resolve to a node.".to_owned();
    let found = if operation.root_type == "Mutation" {
        enqueue(repos, variables)
    } else if variables["id"].is_string() {
        find_thread(repos, &variables["id"]).ok_or_else(not_found)
    } else if variables["owner"].is_string() {
        find_pull(repos, variables).ok_or_else(not_found)
    } else {
        Ok(json!({"viewer": {"login": format!("{ORC_USER}[bot]")}}))
    };
    let json = match found {
        Ok(data) => json!({"data": select(&data, operation.selections, variables)?}),
        Err(message) => json!({"data": null, "errors": [{"message": message}]}),
    };
    Ok(Reply::new(200, json))
}

/// Adds a pull request to the merge queue. Its node's id is `REPO#NUMBER`.
fn enqueue(repos: &mut BTreeMap<String, Hosted>, variables: &Value) -> Result<Value, String> {
    let (name, number) = text(&variables["id"]).split_once('#').expect("an id");
    let number: u32 = number.parse().expect("a number");
    let repo = repos.get_mut(name).expect("a hosted repo");
    repo.sync();
    let pull = &repo.pulls[number as usize - 1];
    if !repo.has_merge_queue(pull) || pull.queued || variables["head"] != pull.head {
        return Err("The pull request cannot be added to the queue.".into());
    }
    if let Some(reason) = repo.refusal(pull) {
        return Err(reason);
    }
    repo.pull(number).queued = true;
    Ok(json!({"enqueuePullRequest": {"clientMutationId": null}}))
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
    // Every comment on a line is part of a review.
    let line_notes = pull.threads.iter().flat_map(|thread| &thread.notes);
    let notes = line_notes.chain(pull.reviews.iter().map(|review| &review.note));
    let all_reviews: Vec<Value> = notes.map(|note| review_json(repo, note)).collect();
    let state = match (&pull.merged_as, pull.closed) {
        (Some(_), _) => "MERGED",
        (None, true) => "CLOSED",
        (None, false) => "OPEN",
    };
    let pull = json!({
        "id": format!("{}#{}", text(&variables["name"]), pull.number),
        "state": state,
        "headRefOid": pull.head,
        "baseRef": {"refUpdateRule": null},
        "isMergeQueueEnabled": repo.has_merge_queue(pull),
        "isInMergeQueue": pull.queued,
        "mergeStateStatus": repo.merge_state(pull),
        "reviewDecision": repo.decision(pull),
        "latestOpinionatedReviews": reviews,
        "reviews": all_reviews,
        "reviewThreads": threads,
    });
    let permission = match repo.settings.token {
        TokenKind::Writer | TokenKind::FineGrained => Some("WRITE"),
        TokenKind::Reader => Some("READ"),
        TokenKind::App => None,
    };
    let allows = |method: &'static str| !repo.settings.disabled_methods.contains(&method);
    Some(json!({"repository": {
        "viewerPermission": permission,
        "mergeCommitAllowed": allows("merge"),
        "squashMergeAllowed": allows("squash"),
        "rebaseMergeAllowed": allows("rebase"),
        "pullRequest": pull,
    }}))
}

fn review_json(repo: &Hosted, note: &Note) -> Value {
    let can_push = note.author == By::Writer.login()
        || (note.author == ORC_USER && repo.settings.token != TokenKind::Reader);
    json!({
        "authorCanPushToRepository": can_push,
        "author": {"__typename": "User", "login": note.author},
    })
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
