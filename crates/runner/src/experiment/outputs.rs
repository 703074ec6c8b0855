//! The output folder.

use std::io::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use ivlab_corpus::Trials;
use ivlab_eval::results::{BASE, Results};

use crate::files::{read_json, safe_name, unwritable, write_json, write_whole};

const RECIPE: &str = "recipe.toml";
const RESULTS: &str = "results.json";
/// Lists the files that a run wrote, so that the next can remove those and no others.
const MANIFEST: &str = ".run-files";

pub(super) struct OutputFolder {
    root: PathBuf,
    written: Vec<PathBuf>,
}

impl OutputFolder {
    /// Finds, before any work, a folder that cannot take the results.
    pub(super) fn prepare(root: &Path) -> Result<()> {
        ensure!(
            !root.join(RECIPE).exists() || root.join(MANIFEST).exists() || root.join(RESULTS).exists(),
            "{} was not written by a run, and would be replaced by the resolved recipe\n  help: rename it, or choose another `--out`",
            root.join(RECIPE).display()
        );
        ivlab_artifact::temporary_beside(&root.join(RESULTS)).map(drop).map_err(|error| unwritable(root, error))
    }

    /// Removes an earlier run's files, so that none can be taken for this one's.
    pub(super) fn begin(root: &Path) -> Result<Self> {
        let earlier: Vec<PathBuf> = read_json(&root.join(MANIFEST)).unwrap_or_default();
        for file in earlier.iter().filter(|file| file.components().all(|part| matches!(part, Component::Normal(_)))) {
            let _ = std::fs::remove_file(root.join(file));
            for folder in file.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty()) {
                // This fails, as it should, while the folder holds anything.
                let _ = std::fs::remove_dir(root.join(folder));
            }
        }
        Ok(Self { root: root.to_owned(), written: vec![RESULTS.into()] })
    }

    fn file(&mut self, name: PathBuf) -> PathBuf {
        self.written.push(name.clone());
        self.root.join(name)
    }

    pub(super) fn model(&mut self) -> PathBuf {
        self.file("model.h5".into())
    }

    /// `scores/[VARIANT/]SYSTEM[.LIST].txt`
    pub(super) fn scores(&mut self, variant: &str, system: &str, list: Option<&str>) -> PathBuf {
        let folder =
            if variant == BASE { PathBuf::from("scores") } else { Path::new("scores").join(safe_name(variant)) };
        self.file(folder.join(format!(
            "{}{}.txt",
            safe_name(system),
            list.map_or(String::new(), |list| format!(".{}", safe_name(list)))
        )))
    }

    /// Each score has the fewest digits that read back as the same number.
    pub(super) fn write_scores(path: &Path, trials: &Trials, scores: &[f64]) -> Result<()> {
        write_whole(path, |out| {
            trials.pairs.iter().zip(scores).try_for_each(|(&[model, row], score)| {
                writeln!(out, "{} {} {score}", trials.models[model as usize].id, trials.written_test_ids[row as usize])
            })
        })
    }

    /// `results.json` comes last, so its presence means that the rest is there.
    pub(super) fn finish(self, results: &Results) -> Result<()> {
        write_json(&self.root.join(MANIFEST), &self.written)?;
        write_whole(&self.root.join(RECIPE), |out| out.write_all(results.recipe.as_bytes()))?;
        write_json(&self.root.join(RESULTS), results)
    }
}
