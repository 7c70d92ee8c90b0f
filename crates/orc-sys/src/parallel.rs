//! Runs work on several threads at once.

use std::sync::LazyLock;

use parking_lot::Mutex;

/// This may be more than there are processors, since most work waits on remotes and disks.
const MAX_THREADS: usize = 16;

static PROCESSORS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Calls `work` on each of `items` in parallel, and returns the results in the order of `items`.
pub fn map<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    map_on_threads(MAX_THREADS, items, work)
}

/// Like [`map`], for work that keeps a processor busy. It uses `threads` threads at most.
pub fn compute<'a, T: Sync, R: Send>(
    items: &'a [T],
    threads: usize,
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    // Counting the processors reads several files, so it is skipped when one thread is enough.
    if threads <= 1 {
        return items.iter().map(work).collect();
    }
    map_on_threads(threads.min(*PROCESSORS).min(MAX_THREADS), items, work)
}

/// Calls `work` on each of `items` on up to `threads` threads, and returns the results in the order
/// of `items`. Each thread takes the next item when it is free.
fn map_on_threads<'a, T: Sync, R: Send>(
    threads: usize,
    items: &'a [T],
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.iter().zip(&mut results));
    // This is a closure of its own, so that the lock is released before the work starts.
    let take_next = || queue.lock().next();
    let work_through_queue = || {
        while let Some((item, result)) = take_next() {
            *result = Some(work(item));
        }
    };
    std::thread::scope(|scope| {
        // The calling thread is one of `threads`.
        for _ in 1..threads.min(items.len()) {
            scope.spawn(work_through_queue);
        }
        work_through_queue();
    });
    results.into_iter().flatten().collect()
}

/// Runs two closures at once, and returns both results.
pub fn join<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let thread = scope.spawn(first);
        let second_result = second();
        match thread.join() {
            Ok(first_result) => (first_result, second_result),
            Err(panic) => std::panic::resume_unwind(panic),
        }
    })
}
