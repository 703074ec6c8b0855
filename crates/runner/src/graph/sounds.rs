//! Listing the noise, the rooms and the babble that a recipe's simulations draw from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use ivlab_audio::simulation::Pool;
use ivlab_corpus::Input;
use ivlab_corpus::lists::is_audio_name;
use ivlab_math::random;
use walkdir::WalkDir;

use super::dataset::Dataset;
use crate::cache::{digest, digest_files};
use crate::recipe::Recipe;
use crate::stages::{Simulator, SoundLists, SoundSource, Workspace};

/// Babble is mixed from so many training recordings.
pub(crate) const BABBLE_RECORDINGS: usize = 100;
/// The most entries in a folder of sounds. The largest public collections have a few hundred thousand.
const MOST_ENTRIES: usize = 1_000_000;

/// A sound, and a digest of its content.
type Listed = (SoundSource, String);

/// Each simulation that the recipe uses. Its folders are relative to `corpus`.
pub(super) fn simulators(
    workspace: &Workspace,
    recipe: &Recipe,
    corpus: &Path,
    train: &Dataset,
) -> Result<BTreeMap<String, Simulator>> {
    let mut simulators = BTreeMap::new();
    for name in recipe.used_simulations() {
        let simulation = &recipe.simulations[name];
        let mut pools = BTreeMap::new();
        for pool in [Pool::Noise, Pool::Rooms] {
            if let Some(folder) = simulation.folder(pool) {
                let sounds = in_folder(workspace, &corpus.join(folder));
                pools.insert(pool, sounds.with_context(|| format!("`simulations.{name}`"))?);
            }
        }
        if simulation.needs_babble() {
            pools.insert(Pool::Babble, babble(train, recipe));
        }

        let mut lists = SoundLists::default();
        let mut contents = Vec::new();
        for (pool, listed) in pools {
            let (sources, digests): (Vec<_>, Vec<_>) = listed.into_iter().unzip();
            lists.0.insert(pool, sources);
            contents.push((pool, digests));
        }
        let sounds = workspace.payloads.add_as(digest(&("sounds", contents)), Arc::new(lists));
        simulators
            .insert(name.to_owned(), Simulator { effects: simulation.without_folders(), sounds, seed: recipe.seed });
    }
    Ok(simulators)
}

/// The audio files under `folder`, or the `.npy` files for another input. They are in the order of their paths, and
/// hidden ones are left out.
pub fn files_in(folder: &Path, input: Input) -> Result<Vec<PathBuf>> {
    let shown = folder.display();
    ensure!(
        folder.is_dir(),
        "{shown} is not a folder\n  help: give a whole path, or one that starts in the corpus folder"
    );
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let kind = if input == Input::Audio { "audio" } else { ".npy" };
    let is_wanted = |path: &Path| match input {
        Input::Audio => is_audio_name(&path.to_string_lossy()),
        _ => path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")),
    };
    let mut paths: Vec<PathBuf> = Vec::new();
    for (seen, entry) in
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible).enumerate()
    {
        ensure!(seen < MOST_ENTRIES, "{shown} has over {MOST_ENTRIES} entries\n  help: name a smaller folder");
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_wanted(entry.path()) => paths.push(entry.into_path()),
            Ok(_) => {}
            // A broken link to a licence or a list does no harm.
            Err(error) if error.path().is_some_and(|path| !path.exists() && !is_wanted(path)) => {}
            Err(error) => bail!("{error}\n  help: mend it, or remove it from the folder"),
        }
    }
    ensure!(!paths.is_empty(), "{shown} holds no {kind} files\n  help: name the folder that does, or one above it");
    Ok(paths)
}

/// The sounds under `folder`. They are in the order of their digests, so that their names do not matter.
fn in_folder(workspace: &Workspace, folder: &Path) -> Result<Vec<Listed>> {
    let folder = std::path::absolute(folder)?;
    let paths = files_in(&folder, Input::Audio)?;
    let digests = digest_files(&workspace.cache, &folder, &paths.iter().map(PathBuf::as_path).collect::<Vec<_>>())?;
    let mut listed = Vec::new();
    for (path, file) in paths.into_iter().zip(digests) {
        listed.push((SoundSource::of_file(path), file.content));
    }
    listed.sort_by(|(_, first), (_, second)| first.cmp(second));
    Ok(listed)
}

/// The choice ignores the recipe's seed, because test conditions do.
fn babble(train: &Dataset, recipe: &Recipe) -> Vec<Listed> {
    let utterances = &train.folder.utterances;
    let count = BABBLE_RECORDINGS.min(utterances.len());
    let mut listed = Vec::new();
    for place in rand::seq::index::sample(&mut random::stream(0, "babble"), utterances.len(), count) {
        let utterance = &utterances[place];
        let origin = &train.origins[place];
        let sound =
            SoundSource { source: utterance.source.clone(), channel: utterance.channel.or(recipe.data.channel) };
        listed.push((sound, format!("{} {} {}", origin.recording, origin.start, origin.end)));
    }
    listed
}
