//! Answers GraphQL queries with only the fields that they select, and checks them against GitHub's schema.

use std::collections::BTreeMap;

use graphql_parser::query::{self, Definition, OperationDefinition, Selection, TypeCondition};
use serde_json::{Map, Value, json};

use super::hosted::{Hosted, Note, Thread};
use super::{PAGE, Reply, items, text};
use crate::forge::OWNER;

type Selections<'a> = query::SelectionSet<'a, &'a str>;
type Query<'a> = query::Query<'a, &'a str>;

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
        check(
            schema.get("data").unwrap_or(schema),
            query,
            "Query",
            &query.selection_set,
        )?;
    }
    let variables = &body["variables"];
    let found = if variables["id"].is_string() {
        let threads = repos
            .values()
            .flat_map(|repo| &repo.pulls)
            .flat_map(|pull| &pull.threads);
        threads
            .map(thread)
            .find(|node| node["id"] == variables["id"])
            .map(|node| json!({"node": node}))
    } else {
        repos.get_mut(text(&variables["name"])).filter(|_| variables["owner"] == OWNER).and_then(|repo| {
            repo.sync();
            let pull = repo.pulls.iter().find(|pull| variables["number"] == pull.number)?;
            Some(json!({"repository": {"pullRequest": {
                "reviewDecision": repo.decision(pull),
                "latestOpinionatedReviews": Vec::from_iter(pull.verdict().map(|state| json!({"state": state}))),
                "reviewThreads": Vec::from_iter(pull.threads.iter().map(thread)),
            }}}))
        })
    };
    let json = match found {
        Some(all) => json!({"data": select(&all, &query.selection_set, variables)?}),
        None => {
            json!({"data": null, "errors": [{"type": "NOT_FOUND", "message": "Could not resolve to a node."}]})
        }
    };
    Ok(Reply::new(200, json))
}

fn thread(thread: &Thread) -> Value {
    let comment = |note: &Note| {
        let author = json!({"__typename": "User", "login": note.author});
        json!({"fullDatabaseId": note.id.to_string(), "state": "SUBMITTED", "body": note.body, "author": author})
    };
    json!({
        "id": format!("PRRT_{}", thread.notes[0].id),
        "isResolved": thread.resolved,
        "path": thread.path,
        "line": thread.line,
        "originalLine": thread.line,
        "comments": Vec::from_iter(thread.notes.iter().map(comment)),
    })
}

/// A list in `all` is served as a connection.
fn select<'a>(
    all: &Value,
    selections: &Selections<'a>,
    variables: &Value,
) -> Result<Value, String> {
    match all {
        Value::Array(list) => {
            return list
                .iter()
                .map(|item| select(item, selections, variables))
                .collect();
        }
        Value::Object(_) => {}
        scalar => return Ok(scalar.clone()),
    }
    let mut chosen = Map::new();
    for selection in &selections.items {
        match selection {
            Selection::Field(field) => {
                let mut value = all
                    .get(field.name)
                    .ok_or_else(|| format!("the fake has no `{}`", field.name))?
                    .clone();
                if let Some(list) = value.as_array().filter(|_| field.name != "nodes") {
                    let start = field.arguments.iter().find_map(|argument| match argument {
                        ("after", query::Value::Variable(name)) => {
                            text(&variables[*name]).parse().ok()
                        }
                        _ => None,
                    });
                    let start: usize = start.unwrap_or(0);
                    let info = json!({"hasNextPage": start + PAGE < list.len(), "endCursor": (start + PAGE).to_string()});
                    value = json!({"pageInfo": info, "nodes": Vec::from_iter(list.iter().skip(start).take(PAGE))});
                }
                chosen.insert(
                    field.name.into(),
                    select(&value, &field.selection_set, variables)?,
                );
            }
            Selection::InlineFragment(inner) => {
                chosen.extend(
                    select(all, &inner.selection_set, variables)?
                        .as_object()
                        .cloned()
                        .unwrap_or_default(),
                );
            }
            Selection::FragmentSpread(_) => return Err("the fake takes no named fragments".into()),
        }
    }
    Ok(chosen.into())
}

/// Every field and argument exists and is not deprecated, and every variable has the type of its place.
fn check<'a>(
    schema: &Value,
    query: &Query<'a>,
    on: &str,
    selections: &Selections<'a>,
) -> Result<(), String> {
    let fields = &named(&schema["__schema"]["types"], on)?["fields"];
    if fields.is_array() && selections.items.is_empty() {
        return Err(format!("nothing is selected of `{on}`"));
    }
    for selection in &selections.items {
        match selection {
            Selection::Field(field) if field.name == "__typename" => {}
            Selection::Field(field) => {
                let described = named(fields, field.name)?;
                if described["isDeprecated"] == true {
                    return Err(format!("`{on}.{}` is deprecated", field.name));
                }
                for (name, value) in &field.arguments {
                    let wanted = spelled(&named(&described["args"], name)?["type"]);
                    let query::Value::Variable(variable) = value else {
                        continue;
                    };
                    let declared = query
                        .variable_definitions
                        .iter()
                        .find(|declared| declared.name == *variable);
                    if !declared.is_some_and(|it| {
                        [format!("{wanted}!"), wanted.clone()].contains(&it.var_type.to_string())
                    }) {
                        return Err(format!("`${variable}` is not declared as {wanted}"));
                    }
                }
                check(
                    schema,
                    query,
                    spelled(&described["type"]).trim_matches(['[', ']', '!']),
                    &field.selection_set,
                )?;
            }
            Selection::InlineFragment(inner) => {
                let on = inner
                    .type_condition
                    .as_ref()
                    .map_or(on, |TypeCondition::On(name)| name);
                check(schema, query, on, &inner.selection_set)?;
            }
            Selection::FragmentSpread(_) => {}
        }
    }
    Ok(())
}

fn named<'a>(list: &'a Value, name: &str) -> Result<&'a Value, String> {
    items(list)
        .iter()
        .find(|item| item["name"] == name)
        .ok_or_else(|| format!("the schema has no `{name}` there"))
}

fn spelled(kind: &Value) -> String {
    match text(&kind["kind"]) {
        "NON_NULL" => format!("{}!", spelled(&kind["ofType"])),
        "LIST" => format!("[{}]", spelled(&kind["ofType"])),
        _ => text(&kind["name"]).into(),
    }
}
