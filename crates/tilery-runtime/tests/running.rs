//! The thread team, scratch memory and interruption, driven by the kernels of `probes.c`.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{panic, thread};

use tilery_runtime::{Cache, Compiler, Host, Kernel, RunError};

static PROBES: LazyLock<Kernel> = LazyLock::new(|| {
    let (host, compiler) = (Host::detect().unwrap(), Compiler::from_env().unwrap());
    let cache = Cache::at(env!("CARGO_TARGET_TMPDIR"));
    Kernel::build_with(include_str!("probes.c"), &host, &compiler, &cache).unwrap()
});

enum Probe {
    Increment,
    Meet,
    Fail,
    Allocate,
}

fn run_polled(
    probe: Probe,
    cells: &mut [u64],
    [count, extra]: [u64; 2],
    threads: usize,
    poll: tilery_runtime::Listener,
) -> Result<(), RunError> {
    // SAFETY: every caller passes as many cells as its probe writes.
    unsafe { PROBES.run(&[probe as u64, cells.as_mut_ptr() as u64, count, extra], threads, poll) }
}

fn run(probe: Probe, cells: &mut [u64], words: [u64; 2], threads: usize) -> Result<(), RunError> {
    run_polled(probe, cells, words, threads, &mut |_| false)
}

fn counts_right(count: u64, steps: u64, threads: usize) -> bool {
    let mut cells = vec![0; count as usize];
    run(Probe::Increment, &mut cells, [count, steps], threads).is_ok()
        && cells.iter().all(|&cell| cell == steps)
}

/// The thread of each iteration, and what it made of 1 / 3.
fn meet(threads: usize, rounds_up: bool) -> (Vec<u64>, Vec<u64>) {
    let mut cells = vec![0; 2 * threads + 1];
    run(Probe::Meet, &mut cells, [threads as u64, rounds_up.into()], threads).unwrap();
    (cells[..threads].to_vec(), cells[threads..2 * threads].to_vec())
}

#[test]
fn every_iteration_runs_once_for_any_number_of_threads() {
    for threads in [0, 1, 2, 3, 5, 40, 2] {
        for count in [0, 1, 2, 3, 5, 127, 129, 10_007] {
            assert!(counts_right(count, 30, threads), "{count} iterations, {threads} threads");
        }
    }
}

#[test]
fn iterations_run_at_once_and_return_to_their_threads() {
    let (first, _) = meet(4, false);
    assert_eq!(first.iter().collect::<HashSet<_>>().len(), 4);
    // Long enough for the workers to fall asleep.
    thread::sleep(Duration::from_millis(20));
    assert_eq!(meet(4, false).0, first);
}

#[test]
fn workers_round_as_the_caller_does() {
    let nearest = (1.0f64 / 3.0).to_bits();
    for rounds_up in [false, true, false] {
        assert_eq!(meet(3, rounds_up).1, [nearest + u64::from(rounds_up); 3]);
    }
}

#[test]
fn several_threads_may_call_at_once() {
    let callers = [2, 3, 4, 5].map(|threads| thread::spawn(move || counts_right(50, 500, threads)));
    assert!(callers.into_iter().all(|caller| caller.join().unwrap()));
}

#[test]
fn a_forked_child_gets_a_team_of_its_own() {
    meet(3, false);
    // SAFETY: the child runs a loaded kernel and exits without unwinding.
    let status = unsafe {
        let (child, mut status) = (libc::fork(), -1);
        if child == 0 {
            libc::alarm(20);
            libc::_exit(panic::catch_unwind(|| meet(3, false)).is_err().into());
        }
        libc::waitpid(child, &raw mut status, 0);
        status
    };
    assert_eq!(status, 0);
    assert!(counts_right(9, 9, 3));
}

#[test]
fn the_earliest_failure_is_reported_and_the_team_carries_on() {
    for count in [1, 2, 7, 5000] {
        let result = run(Probe::Fail, &mut [], [count, 0], 4);
        assert_eq!(result, Err(RunError::Assertion("earliest".into())));
        assert!(counts_right(count, 2, 4));
    }
}

#[test]
fn an_interrupt_stops_at_a_whole_step_and_polls_are_rare() {
    let (mut cells, caller, mut polls) = ([0; 6], thread::current().id(), Vec::new());
    let mut poll = |_: tilery_runtime::Signal| {
        assert_eq!(thread::current().id(), caller);
        assert!(counts_right(4, 2, 2), "a poll may run another kernel");
        polls.push(Instant::now());
        polls.len() == 3
    };
    let result = run_polled(Probe::Increment, &mut cells, [6, u64::MAX], 3, &mut poll);
    assert_eq!((result, cells), (Err(RunError::Interrupted), [cells[0]; 6]));
    assert!(polls.len() == 3 && polls[2] - polls[0] > Duration::from_millis(80));
}

#[test]
fn a_panic_in_the_poll_reaches_the_caller() {
    let call =
        || run_polled(Probe::Increment, &mut [0; 2], [2, u64::MAX], 2, &mut |_| panic!("poll"));
    assert_eq!(panic::catch_unwind(call).unwrap_err().downcast_ref(), Some(&"poll"));
    assert!(counts_right(2, 2, 2));
}

#[test]
fn modest_scratch_is_kept_and_huge_scratch_is_given_back() {
    let found_in = |bytes| {
        let mut cell = [9];
        run(Probe::Allocate, &mut cell, [bytes, 0], 1).map(|()| cell[0])
    };
    assert_eq!([5 << 20; 3].map(found_in), [Ok(0), Ok(1), Ok(2)]);
    assert_eq!([200 << 20; 2].map(found_in), [Ok(0), Ok(0)]);
    assert_eq!(found_in(1 << 60), Err(RunError::OutOfMemory));
}
