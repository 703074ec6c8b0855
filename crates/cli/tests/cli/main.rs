//! The real binary, on tiny synthetic corpora.

mod audio;
mod cache;
mod commands;
mod data;
mod entry_points;
mod files;
mod interruption;
mod keys;
mod lab;
mod models;
mod pinned;
mod recipes;
mod speakers;
mod streaming;
mod studies;
