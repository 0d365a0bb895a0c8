//! What a team's threads share, and how they get through one loop.
//!
//! One rule makes it safe: a worker looks at the job only between taking a unit and reporting it
//! done, and the leader neither returns nor posts another job while any unit is unreported.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

use super::share::Share;
use super::wait;
use crate::arena::Arena;
use crate::float_mode::FloatMode;
use crate::hooks::{Failure, Task};

/// Fine enough to balance the load, and coarse enough that taking a unit costs nothing.
const UNITS_PER_THREAD: u64 = 64;

/// How much scratch memory a worker keeps between calls.
const KEPT_BYTES: usize = 16 << 20;

const NO_UNIT: u32 = u32::MAX;

/// On cache lines of its own. Some CPUs fetch them in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

#[derive(Default)]
struct Seat {
    share: Apart<Share>,
    /// Unused in seat 0: the leader brings its own.
    arena: Apart<Mutex<Arena>>,
}

#[derive(Clone, Copy)]
struct Job {
    task: Task,
    count: u64,
    iterations_per_unit: u64,
    members: usize,
    float_mode: FloatMode,
}

impl Job {
    fn new(task: Task, count: u64, members: usize) -> Self {
        let iterations_per_unit = count.div_ceil(members as u64 * UNITS_PER_THREAD);
        Self { task, count, iterations_per_unit, members, float_mode: FloatMode::current() }
    }

    fn units(&self) -> u32 {
        self.count.div_ceil(self.iterations_per_unit) as u32
    }

    fn units_of(&self, seat: usize) -> Range<u32> {
        let boundary = |seat| (seat * self.units() as usize / self.members) as u32;
        boundary(seat)..boundary(seat + 1)
    }

    fn iterations_of(&self, unit: u32) -> Range<u64> {
        let start = u64::from(unit) * self.iterations_per_unit;
        start..start + self.iterations_per_unit.min(self.count - start)
    }
}

pub(super) struct Board {
    seats: Box<[Seat]>,
    leader: Thread,
    is_closed: AtomicBool,
    /// The earliest unit that has failed. Later ones are skipped.
    failed_unit: AtomicU32,
    failure: Mutex<Option<Failure>>,
    job: Apart<UnsafeCell<Option<Job>>>,
    unreported: Apart<AtomicU32>,
}

// SAFETY: `job` is guarded by the rule above, and its task is made to be run from any thread.
unsafe impl Sync for Board {}
// SAFETY: likewise.
unsafe impl Send for Board {}

impl Board {
    /// A board that this thread will lead.
    pub fn new(seats: usize) -> Self {
        Self {
            seats: (0..seats).map(|_| Seat::default()).collect(),
            leader: thread::current(),
            is_closed: AtomicBool::new(false),
            failed_unit: AtomicU32::new(NO_UNIT),
            failure: Mutex::new(None),
            job: Apart::default(),
            unreported: Apart::default(),
        }
    }

    pub fn seats(&self) -> usize {
        self.seats.len()
    }

    /// Posts a loop for the first `members` seats, works on it from seat 0, and waits for its end.
    ///
    /// # Safety
    /// As for [`Task::run`]. Only the leader may call this, and not from within a task.
    pub unsafe fn lead(
        &self,
        task: Task,
        count: u64,
        members: usize,
        workers: &[Thread],
        arena: &mut Arena,
    ) -> Result<(), Failure> {
        let job = Job::new(task, count, members);
        // SAFETY: no unit is out, so no worker is looking.
        unsafe { *self.job.0.get() = Some(job) };
        self.unreported.0.store(job.units(), Relaxed);
        // Unit 0 is held back, or a quick worker could take it while the rest are being woken.
        self.share(0).deal(1..job.units_of(0).end);
        (1..members).for_each(|seat| self.share(seat).deal(job.units_of(seat)));
        workers.iter().take(members - 1).for_each(Thread::unpark);
        let done = self.work(&job, 0, 0, arena);
        self.unreported.0.fetch_sub(done, AcqRel);
        wait::until(|| self.unreported.0.load(Acquire) == 0);
        self.take_failure()
    }

    /// A worker's whole life.
    pub fn serve(&self, seat: usize) {
        while !self.is_closed.load(Acquire) {
            wait::until(|| !self.share(seat).is_empty() || self.is_closed.load(Relaxed));
            let Some(first) = self.share(seat).take_first() else { continue };
            // SAFETY: this thread holds an unreported unit.
            let job = unsafe { *self.job.0.get() }.expect("units are dealt after their job");
            job.float_mode.install();
            let done = self.work(&job, seat, first, &mut lock(&self.seats[seat].arena.0));
            if self.unreported.0.fetch_sub(done, AcqRel) == done {
                self.leader.unpark();
            }
        }
    }

    pub fn close(&self) {
        self.is_closed.store(true, Release);
    }

    pub fn reset_arenas(&self) {
        self.seats.iter().for_each(|seat| lock(&seat.arena.0).reset(KEPT_BYTES));
    }

    fn share(&self, seat: usize) -> &Share {
        &self.seats[seat].share.0
    }

    /// Runs `first` and every other unit that can be had, and counts them. Reporting them only
    /// afterwards keeps this search from straying into the next loop.
    fn work(&self, job: &Job, seat: usize, first: u32, arena: &mut Arena) -> u32 {
        let own = std::iter::from_fn(|| self.share(seat).take_first());
        let others = (seat + 1..job.members).chain(0..seat);
        let taken =
            others.flat_map(|other| std::iter::from_fn(move || self.share(other).take_last()));
        let mut done = 0;
        for unit in [first].into_iter().chain(own).chain(taken) {
            self.run_unit(job, unit, arena);
            done += 1;
        }
        done
    }

    fn run_unit(&self, job: &Job, unit: u32, arena: &mut Arena) {
        if unit > self.failed_unit.load(Relaxed) {
            return;
        }
        // SAFETY: each unit is taken once, and the leader is waiting for this one.
        if let Err(failure) = unsafe { job.task.run(job.iterations_of(unit), arena) } {
            let mut earliest = lock(&self.failure);
            if unit < self.failed_unit.fetch_min(unit, Relaxed) {
                *earliest = Some(failure);
            }
        }
    }

    fn take_failure(&self) -> Result<(), Failure> {
        if self.failed_unit.load(Relaxed) == NO_UNIT {
            return Ok(());
        }
        self.failed_unit.store(NO_UNIT, Relaxed);
        lock(&self.failure).take().map_or(Ok(()), Err)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
