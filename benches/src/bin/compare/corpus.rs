//! Copies of a corpus.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use ivlab_corpus::lists::read_map;
use ivlab_math::parallel::split_evenly;

use crate::process;

pub(crate) const SETS: [&str; 2] = ["train", "test"];

/// The corpus itself if all its audio is WAV, and otherwise a copy in `scratch` whose audio is.
pub(crate) fn as_wav(corpus: &Path, scratch: &Path) -> Result<PathBuf> {
    let mut is_wav = true;
    for set in SETS {
        let paths = read_map(corpus.join(set).join("wav.scp"))?;
        is_wav &= paths.values().all(|path| path.to_lowercase().ends_with(".wav"));
    }
    if is_wav {
        return Ok(corpus.to_owned());
    }
    let help = "install it with `apt-get install sox libsox-fmt-base`";
    process::require("sox", Command::new("sox").arg("--version"), help)?;
    eprintln!("copying the audio as WAV");
    let copy = scratch.join("wav");
    process::measure(Command::new(process::script("to-wav.sh")).arg(corpus).arg(&copy))?;
    Ok(copy)
}

/// Copies the speakers of both sets, and the trials.
pub(crate) fn copy_labels(corpus: &Path, copy: &Path) -> Result<()> {
    for set in SETS {
        fs::create_dir_all(copy.join(set))?;
    }
    for table in ["train/utt2spk", "test/utt2spk", "test/trials"] {
        fs::write(copy.join(table), process::read(&corpus.join(table))?)?;
    }
    Ok(())
}

/// Writes a corpus that lists each training file `times` times, under new utterance and speaker ids.
pub(crate) fn repeat_training(corpus: &Path, copy: &Path, times: usize) -> Result<()> {
    copy_labels(corpus, copy)?;
    let rewrite = |table: &str, times: usize, line: &dyn Fn(usize, &str, &str) -> String| {
        let entries = read_map(corpus.join(table))?;
        let mut text = String::new();
        for round in 0..times {
            for (id, value) in &entries {
                text += &line(round, id, value);
                text.push('\n');
            }
        }
        anyhow::Ok(fs::write(copy.join(table), text)?)
    };
    rewrite("test/wav.scp", 1, &|_, id, path| format!("{id} {}", corpus.join(path).display()))?;
    rewrite("train/wav.scp", times, &|round, id, path| format!("copy{round}-{id} {}", corpus.join(path).display()))?;
    rewrite("train/utt2spk", times, &|round, id, speaker| format!("copy{round}-{id} copy{round}-{speaker}"))
}

/// Writes a corpus that trains on so many overlapping segments of half a second, from the first 3 s of the files.
pub(crate) fn cut_training(corpus: &Path, copy: &Path, count: usize) -> Result<()> {
    const SECONDS: f64 = 0.5;
    const LAST_START: f64 = 2.5;
    const LEAST_BYTES: u64 = 100_000;
    copy_labels(corpus, copy)?;
    for set in SETS {
        let paths = read_map(corpus.join(set).join("wav.scp"))?;
        let lines = paths.iter().map(|(id, path)| format!("{id} {}\n", corpus.join(path).display()));
        fs::write(copy.join(set).join("wav.scp"), lines.collect::<String>())?;
    }
    let mut paths = read_map(corpus.join("train/wav.scp"))?;
    paths.retain(|_, path| corpus.join(path).metadata().is_ok_and(|file| file.len() > LEAST_BYTES));
    let speakers = read_map(corpus.join("train/utt2spk"))?;
    let mut segments = String::new();
    let mut utt2spk = String::new();
    for (id, numbers) in paths.keys().zip(split_evenly(count, paths.len())) {
        for place in 0..numbers.len() {
            let start = LAST_START * place as f64 / numbers.len() as f64;
            segments += &format!("{id}-{place:04} {id} {start:.4} {:.4}\n", start + SECONDS);
            utt2spk += &format!("{id}-{place:04} {}\n", speakers[id]);
        }
    }
    fs::write(copy.join("train/segments"), segments)?;
    Ok(fs::write(copy.join("train/utt2spk"), utt2spk)?)
}

#[test]
fn repeats_are_new_speakers_with_the_same_files() -> Result<()> {
    let corpus = tempfile::tempdir()?;
    let copy = tempfile::tempdir()?;
    for set in SETS.map(|set| corpus.path().join(set)) {
        fs::create_dir(&set)?;
        for (table, text) in [("wav.scp", "a a.wav\n"), ("utt2spk", "a ann\n"), ("trials", "a a target\n")] {
            fs::write(set.join(table), text)?;
        }
    }
    repeat_training(corpus.path(), copy.path(), 2)?;
    let table = |name: &str| process::read(&copy.path().join(name));
    let file = corpus.path().join("a.wav");
    assert_eq!(table("train/utt2spk")?, "copy0-a copy0-ann\ncopy1-a copy1-ann\n");
    assert_eq!(table("train/wav.scp")?, format!("copy0-a {0}\ncopy1-a {0}\n", file.display()));
    assert_eq!(table("test/wav.scp")?, format!("a {}\n", file.display()));
    Ok(())
}
