//! The graph as Slurm job arrays.
//!
//! One loop compares what the cache lacks with the tasks that were submitted, and submits the difference. Files say
//! what is done. Slurm is asked only whether a task can still write its files.
//!
//! The words here are Slurm's. A *task* is one index of a job array, and a *node* is a machine. A node of the graph is
//! therefore called a *stage*. Start reading at `scheduler.rs`.

mod active_stage;
mod array_task;
mod attempts;
mod commands;
mod division;
mod fault;
mod job_folder;
mod job_id;
mod notices;
mod preparation;
mod queue;
mod quota;
mod scheduler;
mod submit;
mod worker;

pub use self::job_folder::set_worker_program;
pub(super) use self::scheduler::run;
pub use self::worker::run_worker;
