//! Holds REST traffic to GitHub's own OpenAPI description.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use boon::{Compiler, SchemaIndex, Schemas};
use serde_json::{Map, Value, json};

use super::{Reply, Request, items, lock, text};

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
    /// Once for all tests, since it is large.
    pub fn load(rest: &Path, graphql: &Path) -> &'static Self {
        static LOADED: OnceLock<Description> = OnceLock::new();
        let read =
            |path| serde_json::from_str(&crate::repo::read(path)).expect("a description in JSON");
        LOADED.get_or_init(|| Self {
            rest: read(rest),
            graphql: read(graphql),
            compiled: Mutex::default(),
        })
    }

    /// The operation that `request` asks for, if there is one and the request fits it.
    pub fn admit(&self, path: &str, request: &Request) -> Result<Operation<'_>, String> {
        let fits = |template: &str| {
            template.split('/').count() == path.split('/').count()
                && template
                    .split('/')
                    .zip(path.split('/'))
                    .all(|(wanted, part)| wanted == part || wanted.starts_with('{'))
        };
        let method = request.method.to_lowercase();
        let paths = self.rest["paths"].as_object().into_iter().flatten();
        let found = paths
            .filter(|(template, _)| fits(template))
            .min_by_key(|(template, _)| template.matches('{').count());
        let json = found
            .and_then(|(_, methods)| methods.get(&method))
            .ok_or("there is no such operation")?;
        for (name, value) in &request.query {
            let mut parameters = items(&json["parameters"])
                .iter()
                .map(|parameter| self.resolve(parameter));
            let parameter = parameters
                .find(|parameter| parameter["in"] == "query" && parameter["name"] == *name);
            let schema =
                &parameter.ok_or_else(|| format!("there is no parameter `{name}`"))?["schema"];
            let typed = serde_json::from_str(value)
                .ok()
                .filter(|_| schema["type"] != "string");
            self.validate(schema, &typed.unwrap_or_else(|| json!(value)))?;
        }
        let body = self.resolve(&json["requestBody"]);
        if body["required"] == true || !request.body.is_null() {
            let schema = body["content"]["application/json"]
                .get("schema")
                .ok_or("it takes no body")?;
            self.validate(schema, &request.body)?;
        }
        Ok(Operation {
            description: self,
            json,
        })
    }

    fn resolve<'a>(&'a self, json: &'a Value) -> &'a Value {
        json["$ref"].as_str().map_or(json, |to| {
            self.resolve(self.rest.pointer(&to[1..]).expect("a sound reference"))
        })
    }

    fn validate(&self, schema: &Value, value: &Value) -> Result<(), String> {
        let mut compiled = lock(&self.compiled);
        let (schemas, index) = compiled.entry(schema.to_string()).or_insert_with(|| {
            let (mut schemas, mut compiler) = (Schemas::new(), Compiler::new());
            compiler
                .add_resource("urn:github", self.translate(schema, true))
                .unwrap();
            let index = compiler.compile("urn:github", &mut schemas).unwrap();
            (schemas, index)
        });
        schemas
            .validate(value, *index)
            .map_err(|error| format!("{error:#}"))
    }

    /// From OpenAPI 3.0 to JSON Schema. Objects are closed where they can be, so that a misspelt field is caught.
    fn translate(&self, schema: &Value, close: bool) -> Value {
        let schema = self.resolve(schema);
        let Some(keywords) = schema.as_object() else {
            return schema.clone();
        };
        let mut out = Map::new();
        for (keyword, value) in keywords {
            let value = match keyword.as_str() {
                "example" | "examples" | "description" | "nullable" | "discriminator" => continue,
                "items" | "additionalProperties" => self.translate(value, true),
                "oneOf" | "anyOf" | "allOf" => items(value)
                    .iter()
                    .map(|part| self.translate(part, false))
                    .collect(),
                "properties" => {
                    let each = value.as_object().into_iter().flatten();
                    each.map(|(name, part)| (name.clone(), self.translate(part, true)))
                        .collect()
                }
                _ => value.clone(),
            };
            out.insert(keyword.clone(), value);
        }
        if close && out.contains_key("properties") {
            out.insert("unevaluatedProperties".into(), false.into());
        }
        if schema["nullable"] == true {
            json!({"anyOf": [{"type": "null"}, out]})
        } else {
            out.into()
        }
    }

    /// Adds the required fields that the fake has no view on, and changes none that it gave.
    fn fill(&self, schema: &Value, value: &mut Value, example: &Value) {
        let schema = self.resolve(schema);
        // Only where the alternatives are not told apart by a `type`, which the fake would have given.
        if let Some(first) = schema["oneOf"]
            .get(0)
            .filter(|_| value.get("type").is_none())
        {
            return self.fill(first, value, example);
        }
        match value {
            Value::Array(list) => list
                .iter_mut()
                .for_each(|item| self.fill(&schema["items"], item, &example[0])),
            Value::Object(fields) => {
                for name in items(&schema["required"]).iter().map(text) {
                    fields.entry(name).or_insert_with(|| {
                        self.sample(&schema["properties"][name], &example[name])
                    });
                }
                fields.iter_mut().for_each(|(name, field)| {
                    self.fill(&schema["properties"][name], field, &example[name])
                });
            }
            _ => {}
        }
    }

    fn sample(&self, schema: &Value, example: &Value) -> Value {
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
        let Self { description, json } = self;
        let Some(response) = json["responses"].get(reply.status.to_string()) else {
            // Any operation can meet a repo that is not there, and few say so.
            return if reply.status == 404 {
                Ok(())
            } else {
                Err(format!("it never answers {}", reply.status))
            };
        };
        let content = &description.resolve(response)["content"]["application/json"];
        let example = content["examples"]
            .as_object()
            .and_then(|all| all.values().next())
            .unwrap_or(&Value::Null);
        description.fill(
            &content["schema"],
            &mut reply.json,
            &description.resolve(example)["value"],
        );
        description.validate(&content["schema"], &reply.json)
    }
}
