//! Checks REST traffic against GitHub's own OpenAPI description.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use boon::{Compiler, SchemaIndex, Schemas};
use serde_json::{Map, Value, json};

use super::message::{Reply, Request};
use crate::json::{items, text};

/// Whether an object may have properties that its schema does not list.
#[derive(Clone, Copy, PartialEq)]
enum UnknownProperties {
    Rejected,
    /// One part of a `oneOf`, `anyOf` or `allOf` must allow them, as another part may list them.
    Allowed,
}

pub struct Description {
    rest: Value,
    pub graphql: Value,
    compiled: Mutex<BTreeMap<String, (Schemas, SchemaIndex)>>,
}

pub struct Operation<'a> {
    description: &'a Description,
    json: &'a Value,
}

impl Description {
    /// Loads both descriptions. They are large, so all tests share the first that is loaded.
    pub fn load(rest: &Path, graphql: &Path) -> &'static Self {
        static LOADED: OnceLock<Description> = OnceLock::new();
        let read =
            |path| serde_json::from_str(&crate::files::read(path)).expect("a description in JSON");
        LOADED.get_or_init(|| Self {
            rest: read(rest),
            graphql: read(graphql),
            compiled: Mutex::default(),
        })
    }

    /// Returns the operation that `request` asks for. Fails if there is none, or if the request's
    /// query or body does not fit it.
    pub fn check_request(&self, path: &str, request: &Request) -> Result<Operation<'_>, String> {
        let operation = self
            .find_operation(&request.method, path)
            .ok_or("there is no such operation")?;
        for (name, value) in &request.query {
            self.check_parameter(operation, name, value)?;
        }
        let body = self.resolve(&operation["requestBody"]);
        if body["required"] == true || !request.body.is_null() {
            let content = &body["content"]["application/json"];
            let schema = content.get("schema").ok_or("it takes no body")?;
            self.validate(schema, &request.body)?;
        }
        Ok(Operation {
            description: self,
            json: operation,
        })
    }

    /// Looks the method up under the matching path template that has the fewest placeholders.
    fn find_operation(&self, method: &str, path: &str) -> Option<&Value> {
        let paths = self.rest["paths"].as_object()?;
        let (_, methods) = paths
            .iter()
            .filter(|(template, _)| matches_template(path, template))
            .min_by_key(|(template, _)| template.matches('{').count())?;
        methods.get(method.to_lowercase())
    }

    fn check_parameter(&self, operation: &Value, name: &str, value: &str) -> Result<(), String> {
        let parameter = items(&operation["parameters"])
            .iter()
            .map(|parameter| self.resolve(parameter))
            .find(|parameter| parameter["in"] == "query" && parameter["name"] == name)
            .ok_or_else(|| format!("there is no parameter `{name}`"))?;
        let schema = &parameter["schema"];
        // A query holds only text, so a number or a boolean has to be parsed first.
        let typed_value = match serde_json::from_str::<Value>(value) {
            Ok(parsed) if schema["type"] != "string" => parsed,
            _ => json!(value),
        };
        self.validate(schema, &typed_value)
    }

    /// Follows `$ref` links until it reaches a definition.
    fn resolve<'a>(&'a self, json: &'a Value) -> &'a Value {
        let Some(reference) = json["$ref"].as_str() else {
            return json;
        };
        let target = self.rest.pointer(&reference[1..]);
        self.resolve(target.expect("a valid reference"))
    }

    fn validate(&self, schema: &Value, value: &Value) -> Result<(), String> {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let (schemas, index) = compiled.entry(schema.to_string()).or_insert_with(|| {
            let mut schemas = Schemas::new();
            let mut compiler = Compiler::new();
            compiler
                .add_resource(
                    "urn:github",
                    self.to_json_schema(schema, UnknownProperties::Rejected),
                )
                .unwrap();
            let index = compiler.compile("urn:github", &mut schemas).unwrap();
            (schemas, index)
        });
        schemas
            .validate(value, *index)
            .map_err(|error| format!("{error:#}"))
    }

    /// Translates a schema from OpenAPI 3.0 to JSON Schema. Unknown properties are rejected where
    /// possible, so that a misspelt field is caught.
    fn to_json_schema(&self, schema: &Value, unknown: UnknownProperties) -> Value {
        let schema = self.resolve(schema);
        let Some(keywords) = schema.as_object() else {
            return schema.clone();
        };
        let mut out = Map::new();
        for (keyword, value) in keywords {
            let value = match keyword.as_str() {
                "example" | "examples" | "description" | "nullable" | "discriminator" => continue,
                "items" | "additionalProperties" => {
                    self.to_json_schema(value, UnknownProperties::Rejected)
                }
                "oneOf" | "anyOf" | "allOf" => items(value)
                    .iter()
                    .map(|part| self.to_json_schema(part, UnknownProperties::Allowed))
                    .collect(),
                "properties" => {
                    let each = value.as_object().into_iter().flatten();
                    each.map(|(name, part)| {
                        (
                            name.clone(),
                            self.to_json_schema(part, UnknownProperties::Rejected),
                        )
                    })
                    .collect()
                }
                _ => value.clone(),
            };
            out.insert(keyword.clone(), value);
        }
        if unknown == UnknownProperties::Rejected && out.contains_key("properties") {
            out.insert("unevaluatedProperties".into(), false.into());
        }
        if schema["nullable"] == true {
            json!({"anyOf": [{"type": "null"}, out]})
        } else {
            out.into()
        }
    }

    /// Adds the required fields that the fake does not model, and changes none that it gave.
    fn fill_required_fields(&self, schema: &Value, value: &mut Value, example: &Value) {
        let schema = self.resolve(schema);
        // The first alternative is taken only if no `type` tells the alternatives apart. The fake
        // would have given such a `type`.
        if let Some(first) = schema["oneOf"].get(0)
            && value.get("type").is_none()
        {
            return self.fill_required_fields(first, value, example);
        }
        match value {
            Value::Array(list) => {
                for item in list {
                    self.fill_required_fields(&schema["items"], item, &example[0]);
                }
            }
            Value::Object(fields) => {
                let properties = &schema["properties"];
                for name in items(&schema["required"]).iter().map(text) {
                    if !fields.contains_key(name) {
                        let sample = self.sample_value(&properties[name], &example[name]);
                        fields.insert(name.into(), sample);
                    }
                }
                for (name, field) in fields {
                    self.fill_required_fields(&properties[name], field, &example[name]);
                }
            }
            _ => {}
        }
    }

    /// Returns a value that fits `schema`, taken from its examples if possible.
    fn sample_value(&self, schema: &Value, example: &Value) -> Value {
        let schema = self.resolve(schema);
        let (fits, blank): (fn(&Value) -> bool, _) = match text(&schema["type"]) {
            _ if schema["nullable"] == true => return Value::Null,
            "string" => (Value::is_string, json!("")),
            "integer" | "number" => (Value::is_number, json!(0)),
            "boolean" => (Value::is_boolean, json!(false)),
            "array" => return json!([]),
            _ => return json!({}),
        };
        [&schema["enum"][0], example, &schema["example"]]
            .into_iter()
            .find(|it| fits(it))
            .cloned()
            .unwrap_or(blank)
    }
}

impl Operation<'_> {
    /// Fills `reply` in from the description's examples, and checks it.
    pub fn complete(&self, reply: &mut Reply) -> Result<(), String> {
        let description = self.description;
        let Some(response) = self.json["responses"].get(reply.status.to_string()) else {
            // Any operation can meet a missing repo or a weak token, but few descriptions say so.
            if matches!(reply.status, 403 | 404) {
                return Ok(());
            }
            return Err(format!("it never answers {}", reply.status));
        };
        let content = &description.resolve(response)["content"]["application/json"];
        if content.is_null() && reply.json.is_null() {
            return Ok(());
        }
        let first_example = content["examples"]
            .as_object()
            .and_then(|all| all.values().next())
            .unwrap_or(&Value::Null);
        let example = &description.resolve(first_example)["value"];
        description.fill_required_fields(&content["schema"], &mut reply.json, example);
        description.validate(&content["schema"], &reply.json)
    }
}

/// Returns whether `path` fits a template such as `/repos/{owner}/{repo}`.
fn matches_template(path: &str, template: &str) -> bool {
    if path.split('/').count() != template.split('/').count() {
        return false;
    }
    let mut segments = template.split('/').zip(path.split('/'));
    segments.all(|(wanted, actual)| wanted == actual || wanted.starts_with('{'))
}
