//! Combines what two sides have added at the same place of a changelog.

use super::blocks::{Block, Kind};

/// A heading or an entry, with all that belongs under it.
struct Node<'a> {
    /// The spacing above it.
    above: Vec<u8>,
    /// The spacing that sets it off from a node before it. It differs from `above` for the first
    /// node under a heading, which had no such neighbour.
    separator: Vec<u8>,
    head: Block<'a>,
    /// The text of `head`, and of the lines that follow it as one paragraph.
    text: Vec<u8>,
    children: Vec<Node<'a>>,
}

/// How the changelog sets the items of its lists apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ListStyle {
    Tight,
    BlankLines,
}

impl ListStyle {
    /// Returns the style that most pairs of neighbouring items in `versions` have.
    pub fn of(versions: [&[Block]; 2]) -> Self {
        let (mut tight, mut spaced) = (0, 0);
        for blocks in versions {
            let mut previous: Option<&Block> = None;
            let mut has_spacing = false;
            for block in blocks {
                if block.kind == Kind::Spacing {
                    has_spacing = true;
                    continue;
                }
                match previous {
                    Some(previous) if !are_items_of_one_list(previous, block) => {}
                    Some(_) if has_spacing => spaced += 1,
                    Some(_) => tight += 1,
                    None => {}
                }
                previous = Some(block);
                has_spacing = false;
            }
        }
        if spaced > tight {
            Self::BlankLines
        } else {
            Self::Tight
        }
    }
}

fn are_items_of_one_list(one: &Block, other: &Block) -> bool {
    one.kind == Kind::Bullet && other.kind == Kind::Bullet && one.depth == other.depth
}

/// Returns the text with the additions of both sides, ours first. A heading or an entry that both
/// have added appears once. Returns `None` if only one side has cut a release here.
pub(super) fn combine(ours: &[Block], theirs: &[Block], style: ListStyle) -> Option<Vec<u8>> {
    if releases(ours) != releases(theirs) {
        return None;
    }
    let (mut nodes, our_end) = outline(ours);
    let (their_nodes, their_end) = outline(theirs);
    add_nodes(&mut nodes, their_nodes, style);

    let mut text = Vec::new();
    write_nodes(&nodes, &mut text);
    text.extend(std::cmp::max_by_key(their_end, our_end, Vec::len));
    Some(text)
}

fn releases<'a>(blocks: &[Block<'a>]) -> Vec<&'a [u8]> {
    let releases = blocks.iter().filter(|block| block.is_release());
    releases.map(|block| block.text).collect()
}

/// Nests the blocks by their depth. Also returns the spacing at their end.
fn outline<'a>(blocks: &[Block<'a>]) -> (Vec<Node<'a>>, Vec<u8>) {
    let mut flat: Vec<Node> = Vec::new();
    let mut spacing = Vec::new();
    for block in blocks {
        if block.kind == Kind::Spacing {
            spacing.extend(block.text);
        } else if let Some(last) = flat.last_mut()
            && block.kind == Kind::Text
            && last.head.kind != Kind::Heading
            && spacing.is_empty()
        {
            last.text.extend(block.text);
        } else {
            flat.push(Node {
                separator: spacing.clone(),
                above: std::mem::take(&mut spacing),
                head: *block,
                text: block.text.to_vec(),
                children: Vec::new(),
            });
        }
    }
    let mut nodes = Vec::new();
    for node in flat {
        nest(&mut nodes, node, &spacing);
    }
    (nodes, spacing)
}

/// Puts `node` at the end of `siblings`, or under the last of them if it is deeper. `end` is the
/// spacing after the whole addition, which shows how its author sets things apart.
fn nest<'a>(siblings: &mut Vec<Node<'a>>, mut node: Node<'a>, end: &[u8]) {
    if let Some(last) = siblings.last_mut()
        && last.head.depth < node.head.depth
    {
        return nest(&mut last.children, node, end);
    }
    if siblings.is_empty() && node.separator.is_empty() {
        node.separator = end.to_vec();
    }
    siblings.push(node);
}

/// Adds `theirs` to `ours`. Each goes before the first node that it would otherwise fall under.
fn add_nodes<'a>(ours: &mut Vec<Node<'a>>, theirs: Vec<Node<'a>>, style: ListStyle) {
    for node in theirs {
        if let Some(same) = ours.iter_mut().find(|own| own.text == node.text) {
            add_nodes(&mut same.children, node.children, style);
            continue;
        }
        let index = ours.partition_point(|own| own.head.depth >= node.head.depth);
        ours.insert(index, node);
        // One of the two is no longer the first, or has a new neighbour above it.
        let moved = index.max(1);
        if moved < ours.len() {
            let is_in_list = are_items_of_one_list(&ours[moved - 1].head, &ours[moved].head);
            ours[moved].above = if is_in_list && style == ListStyle::Tight {
                Vec::new()
            } else {
                ours[moved].separator.clone()
            };
        }
    }
}

fn write_nodes(nodes: &[Node], text: &mut Vec<u8>) {
    for node in nodes {
        text.extend(&node.above);
        text.extend(&node.text);
        write_nodes(&node.children, text);
    }
}
