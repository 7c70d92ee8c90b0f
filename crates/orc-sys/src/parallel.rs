//! Does several things at once.

use std::sync::LazyLock;

use parking_lot::Mutex;

/// The work waits on remotes and disks, not on processors.
const THREADS: usize = 16;

/// The results, in the order of `items`.
pub fn map<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    on_threads(THREADS, items, work)
}

/// The same for work that keeps a processor busy, of which there is enough for `threads`.
pub fn compute<'a, T: Sync, R: Send>(
    items: &'a [T],
    threads: usize,
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    static PROCESSORS: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    on_threads(
        if threads > 1 {
            threads.min(*PROCESSORS).min(THREADS)
        } else {
            1
        },
        items,
        work,
    )
}

fn on_threads<'a, T: Sync, R: Send>(
    threads: usize,
    items: &'a [T],
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.iter().zip(&mut results));
    let next = || queue.lock().next();
    let share = || {
        while let Some((item, result)) = next() {
            *result = Some(work(item));
        }
    };
    std::thread::scope(|scope| {
        (1..threads.min(items.len())).for_each(|_| drop(scope.spawn(share)));
        share();
    });
    results.into_iter().flatten().collect()
}

/// Does two things at once.
pub fn join<A: Send, B>(one: impl FnOnce() -> A + Send, other: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (one, other) = (scope.spawn(one), other());
        (
            one.join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            other,
        )
    })
}
