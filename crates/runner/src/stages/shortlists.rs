//! Each frame's shortlist of components, kept from one pass of the `ubm` stage to the next.
//!
//! They follow from the frames and the stored selector. So a pass that does not find them here, such as a cluster
//! job or a resumed run, computes the same ones again.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use ivlab_math::Matrix;

/// A file without a name, which goes when the process does. It takes two bytes for each place on a shortlist.
#[derive(Default)]
pub(super) struct KeptShortlists(Mutex<Option<Kept>>);

struct Kept {
    file: File,
    /// By the first row of each block.
    blocks: HashMap<u32, StoredBlock>,
}

#[derive(Clone, Copy)]
struct StoredBlock {
    offset: u64,
    frames: usize,
    len: usize,
}

impl KeptShortlists {
    /// The shortlists of the block that starts at `row`. If they are new, `select` gives them, and they are kept in
    /// `folder`.
    pub(super) fn get(&self, folder: &Path, row: u32, select: impl FnOnce() -> Matrix<u32>) -> Result<Matrix<u32>> {
        let failure = || format!("cannot keep the UBM's shortlists in {}\n  help: check its disk", folder.display());
        if let Some(shortlists) = self.read(row).with_context(failure)? {
            return Ok(shortlists);
        }
        let shortlists = select();
        self.write(folder, row, &shortlists).with_context(failure)?;
        Ok(shortlists)
    }

    fn read(&self, row: u32) -> Result<Option<Matrix<u32>>> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(Kept { file, blocks }) = &mut *kept else { return Ok(None) };
        let Some(&StoredBlock { offset, frames, len }) = blocks.get(&row) else { return Ok(None) };
        let mut components = Matrix::<u16>::zeros(frames, len);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(bytemuck::cast_slice_mut(components.as_mut_slice()))?;
        drop(kept);
        Ok(Some(components.map(u32::from)))
    }

    fn write(&self, folder: &Path, row: u32, shortlists: &Matrix<u32>) -> Result<()> {
        // A recipe's UBM has at most 16,384 components.
        let components = shortlists.map(|component| component as u16);
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Kept { file, blocks } = match &mut *kept {
            Some(kept) => kept,
            None => kept.insert(Kept { file: tempfile::tempfile_in(folder)?, blocks: HashMap::new() }),
        };
        let offset = file.seek(SeekFrom::End(0))?;
        file.write_all(bytemuck::cast_slice(components.as_slice()))?;
        blocks.insert(row, StoredBlock { offset, frames: shortlists.rows(), len: shortlists.cols() });
        Ok(())
    }
}
