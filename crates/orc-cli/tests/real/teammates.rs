//! What people do to a flow's pull requests on a real Gitea stays done.

#[path = "../cli/teammates/stories.rs"]
mod stories;

use orc_testkit::forge::Gitea;

use crate::programs::installed;

macro_rules! on_gitea {
    ($($story:ident),*) => {$(
        #[test]
        #[ignore = "needs the programs of .ci/install-programs"]
        fn $story() {
            stories::$story(&Gitea::start(&installed("bin/gitea")));
        }
    )*};
}

stories::each_story!(on_gitea);
