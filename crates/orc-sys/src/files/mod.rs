//! File operations that name the file when they fail.

mod context;
mod inspect;
mod lock;
mod mirror;
mod modify;
mod socket_path;
mod stamps;

pub use self::context::IoContext;
pub use self::inspect::{
    children, file_name, is_full, is_older_than, is_plain_folder, is_real_dir, is_real_file,
    open_plain, read, without_dots,
};
pub use self::lock::Lock;
pub use self::mirror::mirror;
pub use self::modify::{
    copy, create_dir, create_parent, relocate, remove, remove_empty_parents, replace, reset_dir,
    write,
};
pub use self::socket_path::with_socket_path;
pub use self::stamps::{stamp, stamps_below};
