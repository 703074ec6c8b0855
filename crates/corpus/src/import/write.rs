//! Writing the tables of a corpus.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::{FolderSummary, Recording, Settings, Split, Summary, breaks_tables, gender_code, is_comment, split};
use crate::lists::is_blank;
use crate::trials::generate_in_groups;
use crate::{Error, Result, atomic};

/// The tables of a data folder in the order of writing. Without the last, a folder is not taken for a whole one.
const TABLES: [&str; 6] = ["utt2spk", "spk2utt", "utt2session", "spk2gender", "trials", "wav.scp"];

/// Each speaker's gender, where it is known.
type Genders<'a> = BTreeMap<&'a str, String>;

/// Writes `train/`, `test/` and perhaps `dev/` in `out`, with trials for the last two.
///
/// Recordings without a split are divided by speaker. Paths below `out` are written relative to it, so that such a
/// corpus can be moved; others are absolute. Tables that are there already, and differ, are an error unless
/// [`Settings::overwrite`] is set; no other file is ever touched.
pub fn write_corpus(out: &Path, mut recordings: Vec<Recording>, settings: &Settings) -> Result<Summary> {
    settings.validate()?;
    let absolute = |path: &Path| std::path::absolute(path).map_err(|error| Error::unreadable(path, error));
    let base = absolute(out)?;
    for recording in &mut recordings {
        let path = absolute(&recording.path)?;
        recording.path = path.strip_prefix(&base).unwrap_or(&path).into();
    }
    recordings.sort_by(|a, b| a.id.cmp(&b.id));
    check(&recordings)?;
    split::assign(&mut recordings, settings)?;
    let genders = genders(&recordings)?;

    let mut summary = Summary { folders: Vec::new(), notes: Vec::new() };
    let mut files = Vec::new();
    for split in Split::ALL {
        let members: Vec<&Recording> = recordings.iter().filter(|recording| recording.split == Some(split)).collect();
        let tables = match members.is_empty() {
            true => Default::default(),
            false => tables(split, &members, &genders, settings, &mut summary)?,
        };
        files.extend(TABLES.map(|name| out.join(split.name()).join(name)).into_iter().zip(tables));
    }
    let places: BTreeSet<_> = recordings.iter().map(|recording| (&recording.speaker, recording.split)).collect();
    if places.len() > places.iter().map(|place| place.0).collect::<BTreeSet<_>>().len() {
        summary.notes.push("some speakers are in more than one part, so error rates will be too low".into());
    }
    put_in_place(out, &files, settings.overwrite).map(|()| summary)
}

/// Refuses recordings that the tables could not hold, or that would be read back as something else.
fn check(recordings: &[Recording]) -> Result<()> {
    if recordings.is_empty() {
        return Err(Error::new("there are no recordings to import").help("check the folder or list"));
    }
    let refuse = |is_faulty: &mut dyn FnMut(usize) -> bool, what: &str, remedy: &str| {
        let faulty = (0..recordings.len()).filter(|&row| is_faulty(row)).map(|row| &recordings[row]);
        let show = |error: Error, found: &Recording| error.example(format_args!("{:?}  {:?}", found.id, found.path));
        Error::counting(faulty, recordings.len(), what, show).map_or(Ok(()), |error| Err(error.help(remedy)))
    };
    let is_word = |name: &String| !(name.is_empty() || name.contains(breaks_tables) || is_comment(name));
    let has_words = |r: &Recording| [&r.id, &r.speaker].into_iter().chain(&r.session).chain(&r.gender).all(is_word);
    refuse(
        &mut |row| !has_words(&recordings[row]),
        "recordings have a name that cannot stand in a table",
        "give ids, speakers and sessions without spaces, commas, semicolons, quotes or a leading #",
    )?;
    // A path that ends in `|` would be read back as a command.
    let is_plain = |path: &str| {
        !(path.contains(char::is_control) || path.ends_with(['|', '"']) || path.trim_matches(is_blank) != path)
    };
    refuse(
        &mut |row| !recordings[row].path.to_str().is_some_and(is_plain),
        "recordings have a path that cannot stand in wav.scp",
        "rename them to UTF-8 text, without line breaks or a final `|`, quote or space",
    )?;
    let mut paths = HashSet::default();
    refuse(&mut |row| !paths.insert(&recordings[row].path), "recordings are listed twice", "list each file once")?;
    refuse(
        &mut |row| row > 0 && recordings[row].id == recordings[row - 1].id,
        "recordings have a duplicate id",
        "rename them, or leave out the list's column of ids, so that paths are used",
    )
}

fn genders(recordings: &[Recording]) -> Result<Genders<'_>> {
    let mut genders = Genders::new();
    for recording in recordings {
        let Some(gender) = recording.gender.as_deref().map(gender_code) else { continue };
        let first = genders.entry(&recording.speaker).or_insert_with(|| gender.clone());
        if *first != gender {
            let what = format!("the speaker {} has two genders, `{first}` and `{gender}`", recording.speaker);
            return Err(Error::new(what).in_file(&recording.path).help("correct the gender, or the speaker"));
        }
    }
    Ok(genders)
}

/// The text of each of [`TABLES`], empty for one that is not needed.
fn tables(
    split: Split,
    members: &[&Recording],
    genders: &Genders<'_>,
    settings: &Settings,
    summary: &mut Summary,
) -> Result<[String; 6]> {
    let mut speakers = BTreeMap::<&str, Vec<&str>>::new();
    members.iter().for_each(|member| speakers.entry(&member.speaker).or_default().push(&member.id));
    let (pairs, targets) = if split == Split::Train { Default::default() } else { draw(members, genders, settings) };
    let folder = FolderSummary {
        split,
        speakers: speakers.len(),
        first_speaker: members[0].speaker.clone(),
        recordings: members.len(),
        targets: targets.iter().filter(|&&target| target).count(),
        nontargets: targets.iter().filter(|&&target| !target).count(),
    };
    if split != Split::Train && (folder.targets == 0 || folder.nontargets == 0) {
        let what = format!("{}/ has {} speakers and {} recordings", split.name(), speakers.len(), members.len());
        return Err(Error::new(what).help("trials need at least two speakers, one of them with two recordings"));
    }
    summary.folders.push(folder);
    let pairs: Vec<[&Recording; 2]> = pairs.iter().map(|pair| pair.map(|row| members[row as usize])).collect();
    if pairs.first().is_some_and(|[a, b]| a.session == b.session) {
        let name = split.name();
        summary.notes.push(format!("no speaker of {name}/ has two known sessions, so error rates may be too low"));
    }
    let label = |target: bool| if target { "target" } else { "nontarget" };
    Ok([
        members.iter().map(|member| format!("{} {}\n", member.id, member.speaker)).collect(),
        speakers.iter().map(|(speaker, ids)| format!("{speaker} {}\n", ids.join(" "))).collect(),
        members.iter().filter_map(|member| Some(format!("{} {}\n", member.id, member.session.as_ref()?))).collect(),
        speakers.keys().filter_map(|speaker| Some(format!("{speaker} {}\n", genders.get(speaker)?))).collect(),
        pairs.iter().zip(targets).map(|([a, b], target)| format!("{} {} {}\n", a.id, b.id, label(target))).collect(),
        members.iter().map(|member| format!("{} {}\n", member.id, member.path.display())).collect(),
    ])
}

fn draw(members: &[&Recording], genders: &Genders<'_>, settings: &Settings) -> (Vec<[u32; 2]>, Vec<bool>) {
    let gender = |member: &Recording| genders.get(member.speaker.as_str());
    let by_gender = settings.same_gender && members.iter().all(|member| gender(member).is_some());
    let labels = members.iter().map(|member| (gender(member).filter(|_| by_gender), &member.speaker, &member.session));
    generate_in_groups(&labels.collect::<Vec<_>>(), [settings.max_targets, settings.max_nontargets], settings.seed)
}

/// Writes each table, and removes those whose text is empty. Running the same import again is no conflict.
fn put_in_place(out: &Path, files: &[(PathBuf, String)], overwrite: bool) -> Result<()> {
    let segments = Split::ALL.map(|split| out.join(split.name()).join("segments"));
    if let Some(path) = segments.into_iter().chain([out.join("enroll/wav.scp")]).find(|path| path.exists()) {
        let error = Error::new("a file of another corpus would change the meaning of this one").in_file(path);
        return Err(error.help("choose another folder, or remove that file"));
    }
    let differs = |(path, text): &&(PathBuf, String)| std::fs::read(path).is_ok_and(|old| old != text.as_bytes());
    if let Some((path, _)) = files.iter().find(differs) {
        if !overwrite {
            let error = Error::new("the folder already holds another corpus").in_file(path);
            return Err(error.help("choose another folder, or remove the old tables first"));
        }
        // All go first, so that an interruption cannot leave a mixture of two corpora.
        for (path, _) in files.iter().rev().filter(|(path, _)| path.exists()) {
            std::fs::remove_file(path).map_err(|error| Error::unwritable(path, error))?;
        }
        // An empty dev/ would be taken for a broken one. A folder that holds anything else stays.
        Split::ALL.iter().for_each(|split| drop(std::fs::remove_dir(out.join(split.name()))));
    }
    files.iter().filter(|(_, text)| !text.is_empty()).try_for_each(|(path, text)| atomic::write(path, text.as_bytes()))
}
