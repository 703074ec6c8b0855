//! The real binary, on tiny synthetic corpora.

mod advice;
mod audio;
mod cache;
mod commands;
mod conditions;
mod damage;
mod data;
mod entry_points;
mod files;
mod guide_runner;
mod interruption;
mod keys;
mod lab;
mod leakage;
mod limits;
mod links;
mod memory;
mod metrics;
mod models;
mod outputs;
mod pinned;
mod proxies;
mod reading;
mod recipes;
#[path = "../../../../tests/support/skip.rs"]
mod skip;
mod speakers;
mod streaming;
mod studies;
mod tutorial;
mod uncertainty;
