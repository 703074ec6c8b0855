//! What reading each recording showed. It is stored with the features, so that a warm run checks without audio.

use anyhow::Result;
use ivlab_artifact::{Group, Writer};
use ivlab_system::internal::Fault;

use super::Workspace;
use super::job::kind_of;
use crate::cache::{Output, SUMMARY_FILE, part_name};

/// One recording's entry.
#[derive(Clone, Debug, Default)]
pub(crate) struct Audit {
    pub fault: Option<Fault>,
    /// What was odd about its file, though that could be read; empty if nothing was.
    pub warning: String,
    /// Of the audio as it was read; 0 for other inputs.
    pub sample_rate: u32,
    pub voiced_frames: u32,
    /// A hash of the values, which is the same for copies of one recording; 0 after a fault.
    pub fingerprint: u64,
}

impl Audit {
    pub(super) fn usable(values: &[f32], voiced_frames: usize) -> Self {
        let hash = blake3::hash(bytemuck::cast_slice(values));
        let fingerprint = hash.as_bytes().iter().take(8).fold(0, |number, &byte| number << 8 | u64::from(byte));
        Self { voiced_frames: voiced_frames as u32, fingerprint, ..Self::default() }
    }

    pub(super) fn faulty(fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }

    pub(super) fn save_all(audits: &[Self], file: &Group) -> Result<()> {
        let faults: Vec<&str> = audits.iter().map(|audit| audit.fault.as_ref().map_or("", Fault::describe)).collect();
        let warnings: Vec<&String> = audits.iter().map(|audit| &audit.warning).collect();
        let sample_rates: Vec<u32> = audits.iter().map(|audit| audit.sample_rate).collect();
        let voiced_frames: Vec<u32> = audits.iter().map(|audit| audit.voiced_frames).collect();
        let fingerprints: Vec<u64> = audits.iter().map(|audit| audit.fingerprint).collect();
        let group = file.create_group("audit")?;
        group.write_strings("faults", &faults)?;
        group.write_strings("warnings", &warnings)?;
        group.write_vector("sample_rates", &sample_rates)?;
        group.write_vector("voiced_frames", &voiced_frames)?;
        group.write_vector("fingerprints", &fingerprints)?;
        Ok(())
    }

    fn load_all(file: &Group) -> Result<Vec<Self>> {
        let group = file.group("audit")?;
        let faults = group.read_strings("faults")?;
        let warnings = group.read_strings("warnings")?;
        let sample_rates = group.read_vector("sample_rates")?;
        let voiced_frames = group.read_vector("voiced_frames")?;
        let fingerprints = group.read_vector("fingerprints")?;
        let lengths = [warnings.len(), sample_rates.len(), voiced_frames.len(), fingerprints.len()];
        group.require(lengths == [faults.len(); 4], "the lists differ in length")?;

        let mut audits = Vec::new();
        for (row, fault) in faults.into_iter().enumerate() {
            audits.push(Self {
                fault: (!fault.is_empty()).then(|| Fault::from_description(fault)),
                warning: warnings[row].clone(),
                sample_rate: sample_rates[row],
                voiced_frames: voiced_frames[row],
                fingerprint: fingerprints[row],
            });
        }
        Ok(audits)
    }

    /// Writes the summary of a stage whose parts are to be dropped. It has their entries, if they have any.
    pub(crate) fn summarize(workspace: &Workspace, output: &Output) -> Result<()> {
        let has_entries = workspace.open(output, 0)?.contains("audit");
        let audits = if has_entries { Self::take_all(workspace, output)? } else { Vec::new() };
        let file = Writer::create(&workspace.cache.folder(output).join(SUMMARY_FILE), kind_of(output))?;
        Self::save_all(&audits, &file)?;
        Ok(file.finish()?)
    }

    /// The entry of every row of a `features` or `import` stage.
    ///
    /// A part with an unreadable recording is then dropped from the cache, as the cause may be gone next time.
    pub(crate) fn take_all(workspace: &Workspace, output: &Output) -> Result<Vec<Self>> {
        let folder = workspace.cache.folder(output);
        // Parts that were made again may have faults that the summary has not.
        let has_parts = (0..output.parts).all(|part| folder.join(part_name(part)).exists());
        if !has_parts && folder.join(SUMMARY_FILE).exists() {
            return Self::load_all(&*workspace.open_file(output, SUMMARY_FILE)?);
        }
        let mut audits = Vec::new();
        for part in 0..output.parts {
            let of_part = Self::load_all(&*workspace.open(output, part)?)?;
            if of_part.iter().any(|audit| matches!(audit.fault, Some(Fault::Unreadable(_)))) {
                let _ = std::fs::remove_file(folder.join(part_name(part)));
            }
            audits.extend(of_part);
        }
        Ok(audits)
    }
}
