//! The report as its readers get it: files, a terminal and a browser.

#[cfg(unix)]
mod browser;
mod conditions;
mod files;
mod pdf;
mod reading;
#[path = "../../../../tests/support/skip.rs"]
mod skip;
mod studies;
