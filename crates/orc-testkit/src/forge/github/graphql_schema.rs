//! Checks a GraphQL query against GitHub's own schema.

use graphql_parser::query::{self, Selection, TypeCondition};
use serde_json::Value;

use crate::json::{items, text};

pub type Field<'a> = query::Field<'a, &'a str>;
pub type Selections<'a> = query::SelectionSet<'a, &'a str>;

/// A query or a mutation.
pub struct Operation<'a, 'text> {
    /// `Query` or `Mutation`.
    pub root_type: &'static str,
    pub variables: &'a [query::VariableDefinition<'text, &'text str>],
    pub selections: &'a Selections<'text>,
}

/// Checks that every field and argument exists, that no field is deprecated, and that every
/// variable has the type of the argument that it is passed to.
pub fn check_query(schema: &Value, query: &Operation<'_, '_>) -> Result<(), String> {
    let schema = schema.get("data").unwrap_or(schema);
    let checker = Checker {
        types: &schema["__schema"]["types"],
        query,
    };
    checker.check_selections(query.root_type, query.selections)
}

struct Checker<'a, 'text> {
    types: &'a Value,
    query: &'a Operation<'a, 'text>,
}

impl Checker<'_, '_> {
    fn check_selections(&self, on_type: &str, selections: &Selections<'_>) -> Result<(), String> {
        let fields = &find_by_name(self.types, on_type)?["fields"];
        if fields.is_array() && selections.items.is_empty() {
            return Err(format!("nothing is selected of `{on_type}`"));
        }
        for selection in &selections.items {
            match selection {
                Selection::Field(field) if field.name == "__typename" => {}
                Selection::Field(field) => {
                    self.check_field(on_type, field, find_by_name(fields, field.name)?)?;
                }
                Selection::InlineFragment(fragment) => {
                    let fragment_type = match &fragment.type_condition {
                        Some(TypeCondition::On(name)) => *name,
                        None => on_type,
                    };
                    self.check_selections(fragment_type, &fragment.selection_set)?;
                }
                Selection::FragmentSpread(_) => {}
            }
        }
        Ok(())
    }

    fn check_field(
        &self,
        on_type: &str,
        field: &Field<'_>,
        definition: &Value,
    ) -> Result<(), String> {
        if definition["isDeprecated"] == true {
            return Err(format!("`{on_type}.{}` is deprecated", field.name));
        }
        for (name, value) in &field.arguments {
            self.check_argument(find_by_name(&definition["args"], name)?, value)?;
        }
        let field_type = type_name(&definition["type"]);
        let element_type = field_type.trim_matches(['[', ']', '!']);
        self.check_selections(element_type, &field.selection_set)
    }

    /// Checks the `value` of an argument, or of a field of an input object.
    fn check_argument<'text>(
        &self,
        definition: &Value,
        value: &query::Value<'text, &'text str>,
    ) -> Result<(), String> {
        let wanted = type_name(&definition["type"]);
        match value {
            query::Value::Variable(variable) => self.check_variable(variable, &wanted),
            query::Value::Object(fields) => {
                let input = find_by_name(self.types, wanted.trim_end_matches('!'))?;
                for (name, value) in fields {
                    self.check_argument(find_by_name(&input["inputFields"], name)?, value)?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Checks that the query declares the variable with the type `wanted`, or its non-null form.
    fn check_variable(&self, variable: &str, wanted: &str) -> Result<(), String> {
        let mut definitions = self.query.variables.iter();
        if let Some(definition) = definitions.find(|definition| definition.name == variable) {
            let declared = definition.var_type.to_string();
            if declared == wanted || declared == format!("{wanted}!") {
                return Ok(());
            }
        }
        Err(format!("`${variable}` is not declared as {wanted}"))
    }
}

fn find_by_name<'a>(list: &'a Value, name: &str) -> Result<&'a Value, String> {
    let found = items(list).iter().find(|item| item["name"] == name);
    found.ok_or_else(|| format!("the schema has no `{name}` there"))
}

/// Returns a type of the schema as a query would write it, such as `[String!]`.
fn type_name(kind: &Value) -> String {
    match text(&kind["kind"]) {
        "NON_NULL" => format!("{}!", type_name(&kind["ofType"])),
        "LIST" => format!("[{}]", type_name(&kind["ofType"])),
        _ => text(&kind["name"]).into(),
    }
}
