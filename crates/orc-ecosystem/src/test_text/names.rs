//! Decides which names a change may have renamed, and which calls may take other arguments.

use super::side::{Parsed, Side, key, type_of};
use super::syntax::{Kind, Node};
use super::vocabulary::{self as words, is_in};

/// What the code under test says about a function or type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    Changed,
    Unchanged,
    /// Its declaration is not among the files at hand.
    Unknown,
}

/// Both sides of a change.
pub struct Names<'a> {
    pub old: Side<'a>,
    pub new: Side<'a>,
}

impl Names<'_> {
    pub fn signature(&self, name: &str) -> Signature {
        match (self.old.signatures.get(name), self.new.signatures.get(name)) {
            (None, _) => Signature::Unknown,
            (old, new) if old == new => Signature::Unchanged,
            _ => Signature::Changed,
        }
    }

    /// Tells whether a call has to keep its name and its arguments, as an assertion does.
    pub fn is_fixed(&self, call: &Node) -> bool {
        let is_standard =
            |owner: &Node| owner.kind == Kind::Name && is_in(words::STANDARD_PACKAGES, &owner.text);
        if call.text.ends_with('!')
            || is_in("Ok Err Some func", &call.text)
            || call.owner().is_some_and(is_standard)
        {
            return true;
        }
        match self.signature(&call.text) {
            // The declaration of a helper is compared too, and has to change as its calls do.
            _ if self.old.helpers.contains(&call.text) => false,
            Signature::Changed => words::is_assertion(&call.text),
            Signature::Unchanged => true,
            Signature::Unknown => words::is_comparison(&call.text) || self.is_untouched(&call.text),
        }
    }

    /// Tells whether the suite has come to define a name that meant something else before.
    pub fn is_shadowed(&self, node: &Node) -> bool {
        let name = node.text.trim_end_matches('!');
        let is_named = |helper: &&Parsed| helper.item.name == name;
        // A method of a type that the suite itself defines, such as a mock, hides nothing.
        let is_of_own_type = |helper: &Parsed| {
            helper
                .item
                .receiver
                .as_ref()
                .is_some_and(|owner| self.new.helpers.contains(owner))
        };
        self.new.helpers.contains(name)
            && !self.old.helpers.contains(name)
            && self.new.suite.iter().filter(is_named).any(|helper| {
                let is_method = helper.item.receiver.is_some();
                !is_of_own_type(helper)
                    && (is_method || node.kind != Kind::Member || type_of(node).is_some())
            })
    }

    /// Tells whether one name can have become the other: the suite has stopped using the first and
    /// begun to use the second, and nothing says that they are different things.
    pub fn allows_rename(&self, old: &Node, new: &Node) -> bool {
        let is_used =
            |side: &Side, node: &Node| key(node).is_none_or(|key| side.used.contains(&key));
        let is_keyword =
            |node: &Node| is_in(words::KEYWORDS, &node.text) || is_in(words::CONTROL, &node.text);
        if is_used(&self.new, old)
            || is_used(&self.old, new)
            || is_keyword(old)
            || is_keyword(new)
            || words::are_opposites(&old.text, &new.text)
        {
            return false;
        }
        let (was_helper, is_helper) = (
            self.old.helpers.contains(&old.text),
            self.new.helpers.contains(&new.text),
        );
        if was_helper || is_helper {
            return was_helper && is_helper;
        }
        if self.has_left_code(&old.text) {
            return !self.old.code_words.contains(&new.text) || !self.is_value(old);
        }
        let old_still_exists =
            self.is_untouched(&old.text) || self.signature(&old.text) == Signature::Unchanged;
        let new_existed_before = self.signature(&new.text) == Signature::Unchanged;
        let compares = new.is_call() && words::is_comparison(&new.text);
        !(self.is_value(old) || old_still_exists || new_existed_before || compares)
    }

    /// Tells whether a name is a constant or a variant. Another such name is another expected
    /// value, unless the code shows that it was renamed.
    fn is_value(&self, node: &Node) -> bool {
        if node.kind != Kind::Name {
            let is_upper =
                |node: &Node| node.kind != Kind::Entry && node.text.starts_with(char::is_uppercase);
            return is_upper(node)
                && node
                    .owner()
                    .is_some_and(|owner| owner.kind == Kind::Name && is_upper(owner));
        }
        let is_type = |used: &String| {
            used.strip_prefix(&node.text)
                .is_some_and(|rest| rest.starts_with('.'))
        };
        !self.old.used.contains(&format!(".{}", node.text)) && !self.old.used.iter().any(is_type)
    }

    /// Tells whether the changed code is at hand and does not so much as mention a name.
    fn is_untouched(&self, name: &str) -> bool {
        !self.old.code_words.is_empty() && !self.old.code_words.contains(name)
    }

    fn has_left_code(&self, name: &str) -> bool {
        self.old.code_words.contains(name) && !self.new.code_words.contains(name)
    }

    /// Tells whether a struct can have gained this field.
    pub fn allows_new_field(&self, entry: &Node) -> bool {
        let is_in_code = self.old.code_words.contains(&entry.text);
        key(entry).is_some_and(|key| !self.old.used.contains(&key))
            && !(is_in_code && self.old.signatures == self.new.signatures)
    }

    /// Tells whether a struct can have lost this field. In Go, leaving it out expects a zero.
    pub fn allows_lost_field(&self, entry: &Node) -> bool {
        key(entry).is_some_and(|key| !self.new.used.contains(&key))
            && (self.old.fields.contains(&entry.text) || self.has_left_code(&entry.text))
    }

    /// Tells whether a function such as `must` only takes the value out of a result.
    pub fn only_unwraps(&self, name: &str) -> bool {
        let is_plain = |statement: &Node| match &statement.children[..] {
            [keyword, value] if keyword.is("return") => value.kind == Kind::Name,
            _ => statement.kind == Kind::FailIf || statement.text == "Helper",
        };
        let mut definitions = self
            .new
            .suite
            .iter()
            .filter(|helper| helper.item.name == name);
        name.starts_with("must")
            && !self.old.helpers.contains(name)
            && self.new.helpers.contains(name)
            && definitions.all(|helper| {
                helper.tree.children.last().is_some_and(|body| {
                    body.kind == Kind::Block && body.children.iter().all(is_plain)
                })
            })
    }
}
