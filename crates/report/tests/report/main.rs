//! The report as its readers get it: files, a terminal and a browser.

#[cfg(unix)]
mod browser;
mod files;
mod studies;
