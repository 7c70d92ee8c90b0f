//! Adds entries to the lists in the text of `orc.toml`, and leaves the rest of it as it is.

use orc_model::config::Config;
use orc_model::error::{Code, Error, Result};
use orc_model::sandbox::{Denial, DenialKind};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

/// Returns the text of the workspace's `orc.toml` with `entries` added.
pub(super) fn with_entries(config: &Config, entries: &[Denial]) -> Result<String> {
    let mut document = parse(&config.source)?;
    let effective = parse(&config.effective)?;
    for entry in entries {
        let (tables, key) = place_of(entry);
        let mut table: &mut dyn TableLike = document.as_table_mut();
        for name in tables {
            let mut new = Table::new();
            new.set_implicit(true);
            // A table that is inline holds only values, and `insert` converts to those.
            if !table.contains_key(name) {
                table.insert(name, Item::Table(new));
            }
            let inner = table.get_mut(name).and_then(Item::as_table_like_mut);
            table = inner.ok_or_else(|| cannot_extend(entry))?;
        }
        if is_for_an_agents_env(entry) {
            table.insert(key, toml_edit::value(reference_to(key)));
            continue;
        }
        if !table.contains_key(key) {
            // A list replaces the personal file's, so it starts with what that one holds.
            let inherited = list_in(&effective, entry).cloned().unwrap_or_default();
            table.insert(key, toml_edit::value(inherited));
        }
        let list = table.get_mut(key).and_then(Item::as_array_mut);
        append(list.ok_or_else(|| cannot_extend(entry))?, &entry.name);
    }
    Ok(document.to_string())
}

/// Tells whether the list that `entry` belongs in has this very entry, or is no list but `"open"`.
pub(super) fn is_listed(config: &Config, entry: &Denial) -> bool {
    let Ok(effective) = parse(&config.effective) else {
        return false;
    };
    match setting_in(&effective, entry).map(Item::as_array) {
        Some(Some(list)) => list.iter().any(|it| it.as_str() == Some(&entry.name)),
        Some(None) => true,
        None => false,
    }
}

/// Returns the tables and the key of the list that `entry` belongs in.
fn place_of(entry: &Denial) -> (Vec<&str>, &str) {
    match &entry.agent {
        Some(agent) if is_for_an_agents_env(entry) => (vec!["agents", agent, "env"], &entry.name),
        Some(agent) => (vec!["agents", agent], "hosts"),
        None => (vec!["sandbox"], entry.kind.key()),
    }
}

fn is_for_an_agents_env(entry: &Denial) -> bool {
    entry.agent.is_some() && entry.kind == DenialKind::Variable
}

/// Returns the value with which an agent's `env` takes `variable` from the user's environment.
fn reference_to(variable: &str) -> String {
    if variable.contains(char::is_lowercase) {
        format!("${{{variable}}}")
    } else {
        format!("${variable}")
    }
}

fn setting_in<'a>(document: &'a DocumentMut, entry: &Denial) -> Option<&'a Item> {
    let (tables, key) = place_of(entry);
    let mut item = document.as_item();
    for name in tables {
        item = item.get(name)?;
    }
    item.get(key)
}

fn list_in<'a>(document: &'a DocumentMut, entry: &Denial) -> Option<&'a Array> {
    setting_in(document, entry)?.as_array()
}

/// Appends `name`, on a line of its own if the list's last entry has one.
fn append(list: &mut Array, name: &str) {
    let decor = list.iter().last().map(Value::decor);
    let before = decor.and_then(|decor| decor.prefix()?.as_str());
    let Some((_, indent)) = before.and_then(|before| before.rsplit_once('\n')) else {
        list.push(name);
        return;
    };
    let indent = indent.to_owned();

    // A comment after the last entry has to stay on that entry's line.
    let mut after = String::new();
    if let Some(last) = list.iter_mut().last() {
        after += last
            .decor()
            .suffix()
            .and_then(|it| it.as_str())
            .unwrap_or_default();
        last.decor_mut().set_suffix("");
    }
    after += list.trailing().as_str().unwrap_or_default();
    let (comments, closing_indent) = after.rsplit_once('\n').unwrap_or_default();
    list.push_formatted(Value::from(name).decorated(format!("{comments}\n{indent}"), ""));
    list.set_trailing(format!("\n{closing_indent}"));
    list.set_trailing_comma(true);
}

fn parse(text: &str) -> Result<DocumentMut> {
    text.parse()
        .map_err(|error| Error::usage(Code::Config, format!("cannot edit orc.toml: {error}")))
}

fn cannot_extend(entry: &Denial) -> Error {
    let message = format!("cannot add to `{}`, as it is no list", entry.setting());
    Error::usage(Code::Config, message).hint("edit orc.toml by hand")
}

#[cfg(test)]
mod tests {
    use orc_model::config::{Layer, merge};
    use orc_model::sandbox::DenialKind;

    use super::*;

    fn edited(personal: &str, own: &str, agent: Option<&str>) -> String {
        let config = merge([personal, own].map(|text| Layer::parse(text).unwrap()));
        let entry = Denial {
            agent: agent.map(Into::into),
            ..Denial::new(DenialKind::Host, "b.example")
        };
        let text = with_entries(&config, &[entry]).unwrap();
        Layer::parse(&text).unwrap();
        text
    }

    #[test]
    fn comments_and_layout_stay() {
        let own = "# Ours\n[sandbox]\nnetwork = [\n  'a.example' # the mirror\n] # why\n";
        assert_eq!(
            edited("", own, None),
            "# Ours\n[sandbox]\nnetwork = [\n  'a.example', # the mirror\n  \"b.example\",\n] # why\n"
        );
        assert_eq!(
            edited("", "sandbox = { network = [5432] }\n", None),
            "sandbox = { network = [5432, \"b.example\"] }\n"
        );
    }

    #[test]
    fn a_new_list_starts_with_the_personal_files() {
        assert_eq!(
            edited("sandbox.network = ['a.example']", "", None),
            "[sandbox]\nnetwork = [\"a.example\", \"b.example\"]\n"
        );
    }

    #[test]
    fn an_agent_gets_its_own_list_however_its_table_is_written() {
        assert_eq!(
            edited("", "", Some("my.agent")),
            "[agents.\"my.agent\"]\nhosts = [\"b.example\"]\n"
        );
        for own in [
            "agents = { other = { args = [] } }",
            "agents.mine.args = []",
        ] {
            let config = merge([Layer::parse(&edited("", own, Some("mine"))).unwrap()]);
            assert_eq!(config.agents["mine"].hosts.as_ref().unwrap().len(), 1);
        }
    }
}
