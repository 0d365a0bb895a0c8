//! The threads that help one calling thread with its parallel loops.
//!
//! A loop's iterations are grouped into units, and each thread is dealt a run of consecutive ones,
//! so that successive loops of one length touch the same data from the same core. A thread that has
//! finished its own takes others' from their far end. The caller waits for units, never for
//! threads: a worker that is asleep, has lost its core or could not be started delays nobody.

mod board;
mod fork;
mod share;
mod wait;

use std::sync::Arc;
use std::thread::{self, Thread};

use board::Board;

use crate::arena::Arena;
use crate::hooks::{Failure, Task};

/// As much as a main thread usually has, since either may run any iteration.
const STACK_BYTES: usize = 8 << 20;

/// Starts no threads until a loop needs them.
#[derive(Default)]
pub(crate) struct Team {
    crew: Option<Crew>,
    has_worked: bool,
}

impl Team {
    /// Runs `count` iterations on up to `threads` threads, of which this is one. Of the iterations
    /// that fail, the earliest is reported.
    ///
    /// # Safety
    /// As for [`Task::run`].
    pub unsafe fn run(
        &mut self,
        task: Task,
        count: u64,
        threads: usize,
        arena: &mut Arena,
    ) -> Result<(), Failure> {
        self.has_worked = true;
        self.crew.take_if(|crew| crew.is_inherited() || crew.board.seats() < threads);
        let crew = self.crew.get_or_insert_with(|| Crew::new(threads));
        let members = count.min(threads as u64) as usize;
        crew.hire(members - 1);
        // SAFETY: the caller vouches for the task, and `&mut self` allows one loop at a time.
        unsafe { crew.board.lead(task, count, members, &crew.workers, arena) }
    }

    /// Gives back the workers' excess scratch memory.
    pub fn end_call(&mut self) {
        if std::mem::take(&mut self.has_worked)
            && let Some(crew) = self.crew.as_ref().filter(|crew| !crew.is_inherited())
        {
            crew.board.reset_arenas();
        }
    }
}

struct Crew {
    board: Arc<Board>,
    /// The worker at position `k` has seat `k + 1`.
    workers: Vec<Thread>,
    generation: usize,
}

impl Crew {
    fn new(seats: usize) -> Self {
        fork::watch();
        let board = Arc::new(Board::new(seats));
        Self { board, workers: Vec::new(), generation: fork::generation() }
    }

    /// Whether the workers were left behind in a parent process.
    fn is_inherited(&self) -> bool {
        self.generation != fork::generation()
    }

    fn hire(&mut self, wanted: usize) {
        while self.workers.len() < wanted {
            let (board, seat) = (Arc::clone(&self.board), self.workers.len() + 1);
            let builder = thread::Builder::new().name(format!("tilery-{seat}"));
            match builder.stack_size(STACK_BYTES).spawn(move || board.serve(seat)) {
                Ok(worker) => self.workers.push(worker.thread().clone()),
                // The others will take this one's share.
                Err(_) => return,
            }
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        if !self.is_inherited() {
            self.board.close();
            self.workers.iter().for_each(Thread::unpark);
        }
    }
}
