//! `orc task show` prints one task in full.

use orc_model::records::Task;

use crate::output::{BOLD, DIM, indent, local_time, paint};
use crate::render;
use crate::render::task::label;

/// Returns everything that is known about a task.
pub fn describe(task: &Task) -> String {
    let mut text = label(task) + "\n" + &describe_fields(task);
    text += &section("Description", &task.description);
    let acceptance: String = task
        .acceptance
        .iter()
        .map(|line| format!("- {line}\n"))
        .collect();
    text += &section("Acceptance", &acceptance);
    let notes: String = task
        .notes
        .iter()
        .map(|note| format!("{}, {}: {}\n", local_time(&note.at), note.author, note.text))
        .collect();
    text += &section("Notes", &notes);
    if !task.denials.is_empty() {
        let heading = paint(BOLD, "Refused by the sandbox");
        text += &format!("\n{heading}\n{}", render::denials::list(&task.denials));
    }
    if let Some(attention) = &task.state.attention {
        text += &section("Waits for you", &attention.message);
    }
    if let Some(wait) = &task.waits_for_turn {
        text += &section("Waits for its turn", &wait.to_string());
    }
    if let Some(step) = render::task::next_step(task) {
        text += &format!("\nNext: {step}");
    }
    text
}

fn describe_fields(task: &Task) -> String {
    let fields = [
        ("status", Some(render::task::status(task))),
        ("priority", Some(task.priority.to_string())),
        ("flow", task.flow.as_ref().map(ToString::to_string)),
        ("parent", task.parent.as_ref().map(ToString::to_string)),
        ("after", render::task::dependencies(task)),
        ("agent", task.agent.clone()),
        (
            "attempts",
            (task.attempts > 0).then(|| task.attempts.to_string()),
        ),
        ("used", render::task::usage(&task.usage)),
        (
            "patch set",
            task.patch_set.as_ref().map(ToString::to_string),
        ),
    ];
    let mut text = String::new();
    for (name, value) in fields {
        if let Some(value) = value {
            text += &format!(
                "  {} {}",
                paint(DIM, format!("{name:<9}")),
                indent("", &value)
            );
        }
    }
    text
}

fn section(heading: &str, body: &str) -> String {
    if body.is_empty() {
        return String::new();
    }
    format!("\n{}\n{}", paint(BOLD, heading), indent("  ", body))
}
