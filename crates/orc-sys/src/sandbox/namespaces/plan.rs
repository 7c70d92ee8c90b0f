//! Turns what is wanted at each path into the mounts that give a job that view. It does no I/O.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What is wanted at a path. Where several wishes name the same path, the last variant here wins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wish {
    /// A socket of another program, which must not be reachable through a read-only folder.
    ForeignSocket,
    /// A file or folder that no rule names, but that a private folder must not take away.
    Kept,
    HiddenFile,
    HiddenFolder,
    /// An empty and read-only folder in place of the machine's.
    Private,
    /// An empty and writable folder in place of the machine's.
    Scratch,
    /// The folder of the job's own terminals.
    Terminals,
    Readable,
    Writable,
    /// A file or folder that cannot be changed, although it lies in a writable folder.
    ReadOnly,
    /// A symlink with this target, which has to exist even if its folder is covered.
    Symlink(PathBuf),
    /// A second name for this writable folder.
    Alias(PathBuf),
}

/// What to put at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// The machine's own file or folder `source`.
    Bind {
        source: PathBuf,
        is_writable: bool,
    },
    EmptyFolder {
        is_writable: bool,
    },
    /// A file that cannot be opened.
    Mask,
    Terminals,
    Symlink(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub path: PathBuf,
    pub step: Step,
    /// Whether the path lies in one of the empty folders, and so has to be created first.
    pub is_new: bool,
}

/// What a job finds in a folder, unless a wish for a path below says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum View {
    ReadOnly,
    Writable,
    Hidden,
    Private,
    Scratch,
}

/// The wishes for canonical paths.
#[derive(Default)]
pub struct Wishes(BTreeMap<PathBuf, Wish>);

impl Wishes {
    pub fn add(&mut self, path: impl Into<PathBuf>, wish: Wish) {
        let path = path.into();
        if self.0.get(&path).is_none_or(|earlier| *earlier < wish) {
            self.0.insert(path, wish);
        }
    }

    /// Returns the paths at which `wish` is the one that wins.
    pub fn paths_with(&self, wish: &Wish) -> Vec<PathBuf> {
        let matching = self.0.iter().filter(|(_, it)| *it == wish);
        matching.map(|(path, _)| path.clone()).collect()
    }

    pub fn is_root_writable(&self) -> bool {
        self.0.get(Path::new("/")) == Some(&Wish::Writable)
    }

    /// Returns what to place on the machine's own folders, with each path after its ancestors.
    pub fn plan(&self) -> Vec<Placement> {
        let root_view = if self.is_root_writable() {
            View::Writable
        } else {
            View::ReadOnly
        };
        let mut planner = Planner {
            enclosing: vec![("/".into(), root_view)],
            placements: Vec::new(),
        };
        for (path, wish) in &self.0 {
            if path.parent().is_some() {
                planner.add(path, wish);
            }
        }
        planner.placements
    }
}

struct Planner {
    /// The folders around the current path that have a view of their own, from the root inwards.
    enclosing: Vec<(PathBuf, View)>,
    placements: Vec<Placement>,
}

impl Planner {
    fn add(&mut self, path: &Path, wish: &Wish) {
        self.enclosing
            .retain(|(folder, _)| path.starts_with(folder));
        let Some((folder, around)) = self.enclosing.last().cloned() else {
            return;
        };
        let Some((step, view)) = step_for(path, wish, around) else {
            return;
        };
        let mut between: Vec<&Path> = path
            .ancestors()
            .skip(1)
            .take_while(|it| *it != folder)
            .collect();
        between.reverse();
        if around == View::Writable {
            // A job that renamed a folder above a hidden path would uncover it for the next job. A
            // mount point cannot be renamed.
            for folder in between {
                self.place(folder, bind(folder, true), View::Writable);
            }
        } else if around == View::Scratch
            && let Some(outermost) = between.first()
        {
            // A write beside a granted path must fail, and not seem to work and then be lost.
            let step = Step::EmptyFolder { is_writable: false };
            self.place(outermost, step, View::Private);
        }
        self.place(path, step, view);
    }

    fn place(&mut self, path: &Path, step: Step, view: View) {
        let around = self.enclosing.last().map(|(_, view)| *view);
        let is_in_empty_folder = matches!(around, Some(View::Hidden | View::Private));
        // What is hidden in an empty and read-only folder is simply missing there.
        if !(is_in_empty_folder && view == View::Hidden) {
            self.placements.push(Placement {
                path: path.into(),
                step,
                is_new: is_in_empty_folder || around == Some(View::Scratch),
            });
        }
        self.enclosing.push((path.into(), view));
    }
}

/// Returns what fulfils `wish` in a folder with the view `around`, and the view that results.
/// Returns `None` if nothing has to change.
fn step_for(path: &Path, wish: &Wish, around: View) -> Option<(Step, View)> {
    let is_visible = matches!(around, View::ReadOnly | View::Writable);
    let empty = |is_writable| Step::EmptyFolder { is_writable };
    match wish {
        Wish::ForeignSocket if around == View::ReadOnly => Some((Step::Mask, View::Hidden)),
        Wish::Kept if matches!(around, View::Private | View::Scratch) => {
            Some((bind(path, false), View::ReadOnly))
        }
        Wish::HiddenFile => Some((Step::Mask, View::Hidden)),
        Wish::HiddenFolder => Some((empty(false), View::Hidden)),
        Wish::Private => Some((empty(false), View::Private)),
        Wish::Scratch => Some((empty(true), View::Scratch)),
        Wish::Terminals => Some((Step::Terminals, View::ReadOnly)),
        Wish::Readable if !is_visible => Some((bind(path, false), View::ReadOnly)),
        Wish::Writable if around != View::Writable => Some((bind(path, true), View::Writable)),
        Wish::ReadOnly if around == View::Writable => Some((bind(path, false), View::ReadOnly)),
        Wish::Symlink(target) if !is_visible => {
            Some((Step::Symlink(target.clone()), View::ReadOnly))
        }
        Wish::Alias(source) if !is_visible => Some((bind(source, true), View::Writable)),
        _ => None,
    }
}

fn bind(source: &Path, is_writable: bool) -> Step {
    let source = source.into();
    Step::Bind {
        source,
        is_writable,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan<const N: usize>(wanted: [(&str, Wish); N]) -> Vec<String> {
        let mut wishes = Wishes::default();
        for (path, wish) in wanted {
            wishes.add(path, wish);
        }
        let describe = |placement: Placement| {
            let step = match placement.step {
                Step::Bind {
                    is_writable: true, ..
                } => "write",
                Step::Bind { .. } => "read",
                Step::EmptyFolder { is_writable: true } => "scratch",
                Step::EmptyFolder { .. } => "empty",
                Step::Mask => "mask",
                Step::Terminals => "terminals",
                Step::Symlink(_) => "symlink",
            };
            format!("{step} {}", placement.path.display())
        };
        wishes.plan().into_iter().map(describe).collect()
    }

    #[test]
    fn the_innermost_rule_decides() {
        let steps = plan([
            ("/home/me", Wish::HiddenFolder),
            ("/home/me/.ssh", Wish::HiddenFolder),
            ("/home/me/tools", Wish::Readable),
            ("/home/me/tools/keys", Wish::HiddenFolder),
            ("/home/me/tools/keys/public", Wish::Readable),
            ("/home/me/tools-2", Wish::Kept),
            ("/usr", Wish::Readable),
        ]);
        let expected = [
            "empty /home/me",
            "read /home/me/tools",
            "empty /home/me/tools/keys",
            "read /home/me/tools/keys/public",
        ];
        assert_eq!(steps, expected);
    }

    #[test]
    fn the_folders_between_a_writable_and_a_hidden_path_become_mount_points() {
        let steps = plan([
            ("/data", Wish::Writable),
            ("/data/a/b/key", Wish::HiddenFile),
            ("/data/a/other", Wish::HiddenFile),
            ("/data/c", Wish::Readable),
        ]);
        let expected = [
            "write /data",
            "write /data/a",
            "write /data/a/b",
            "mask /data/a/b/key",
            "mask /data/a/other",
        ];
        assert_eq!(steps, expected);
    }

    #[test]
    fn what_lies_in_a_private_folder_comes_back_in_a_read_only_one() {
        let steps = plan([
            ("/tmp", Wish::Scratch),
            ("/tmp/a/bin", Wish::Kept),
            ("/tmp/a/home", Wish::HiddenFolder),
            ("/tmp/a/home/bin", Wish::Kept),
            ("/tmp/a/link", Wish::Symlink("tree".into())),
            ("/tmp/a/tree", Wish::Writable),
            ("/tmp/agent.sock", Wish::ForeignSocket),
            ("/var/daemon.sock", Wish::ForeignSocket),
        ]);
        let expected = [
            "scratch /tmp",
            "empty /tmp/a",
            "read /tmp/a/bin",
            "symlink /tmp/a/link",
            "write /tmp/a/tree",
            "mask /var/daemon.sock",
        ];
        assert_eq!(steps, expected);
    }

    #[test]
    fn a_grant_of_the_same_path_wins() {
        let steps = plan([
            ("/tmp", Wish::Writable),
            ("/tmp", Wish::Scratch),
            ("/home/me", Wish::HiddenFolder),
            ("/home/me", Wish::Readable),
        ]);
        assert_eq!(steps, ["write /tmp"]);
    }
}
