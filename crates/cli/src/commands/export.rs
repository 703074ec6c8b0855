//! `export`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use ivlab_corpus::Input;
use ivlab_corpus::archive::ArchiveWriter;
use ivlab_outputs::InputFiles;
use ivlab_runner::Study;
use ivlab_system::{Model, Recording};

use super::apply::Extract;
use super::inputs::{AudioOptions, Inputs, ReadingArguments};
use super::processing::process;
use super::{Out, check_new_file};
use crate::progress::say;

/// Write features, i-vectors or a PLDA for Kaldi, NumPy or VBx
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab export features --recipe kaldi-baseline --data corpus/test --out feats.ark
  ivlab export ivectors --model model.h5 --data corpus/test --transformed --out ivectors.npz
  ivlab export plda --model model.h5 --out plda
  ivlab export vbx --model model.h5 --out vbx-model")]
pub(crate) struct Export {
    #[command(subcommand)]
    what: What,
}

#[derive(Subcommand)]
enum What {
    Features(Features),
    /// Write i-vectors; the same as `ivlab extract`
    Ivectors(Extract),
    /// Write a two-covariance PLDA in Kaldi's binary form; it scores `--transformed` i-vectors
    Plda {
        /// The model.h5 that `ivlab eval` wrote
        #[arg(long, value_name = "FILE")]
        model: PathBuf,
        /// The file to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Write the transforms and the PLDA as the `transform.h5` and `plda` that VBx reads
    Vbx {
        /// The model.h5 that `ivlab eval` wrote
        #[arg(long, value_name = "FILE")]
        model: PathBuf,
        /// The folder to write them in
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// Replace files of those names
        #[arg(long)]
        overwrite: bool,
    },
}

/// Write voiced frames, with deltas and normalisation
#[derive(Args)]
struct Features {
    /// Use this model's front end
    #[arg(long, value_name = "FILE", conflicts_with_all = ["recipe", "set"])]
    model: Option<PathBuf>,
    /// Use this recipe's feature settings, with no training
    #[arg(long, default_value = "kaldi-baseline")]
    recipe: String,
    /// Change one recipe key; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    reading: ReadingArguments,
    #[command(flatten)]
    inputs: Inputs,
    /// An .ark (with its .scp) or an .npz
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Export {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        match self.what {
            What::Features(features) => features.run(),
            What::Ivectors(extract) => extract.run(out),
            What::Plda { model, out: path } => {
                InputFiles::new([model.as_path()]).check(&path)?;
                Model::open(&model)?.to_kaldi_plda()?.write(&path)?;
                say(&format!(
                    "wrote {}; it has neither the model's transforms nor its normalisation or calibration",
                    path.display()
                ));
                Ok(())
            }
            What::Vbx { model, out: folder, overwrite } => {
                for path in Model::vbx_files(&folder) {
                    check_new_file(&path, std::slice::from_ref(&model), overwrite)?;
                }
                Model::open(&model)?.export_vbx(&folder)?;
                say(&format!("wrote plda and transform.h5 in {}", folder.display()));
                Ok(())
            }
        }
    }
}

impl Features {
    fn run(mut self) -> Result<()> {
        let model = self.model.as_deref().map(Model::open).transpose()?;
        let study = Study::load(&self.recipe, &self.set)?;
        if self.inputs.root.is_none() {
            self.inputs.root = study.data_root().map(Path::to_owned);
        }
        if let Some(data) = &self.inputs.data
            && model.is_none()
        {
            ensure!(
                !data.is_dir() || data.join("wav.scp").exists(),
                "a recipe's features are computed from audio, and {} has no wav.scp\n  \
                 help: give a folder of audio, or add `--model` with a model that was trained on features",
                data.display()
            );
        }
        let listed = self.inputs.list(model.as_ref().map_or(Input::Audio, Model::input))?;
        listed.check_keys()?;
        let sample_rate = model.as_ref().map_or(Some(study.features().sample_rate), Model::sample_rate);
        let audio = AudioOptions { reading: self.reading.or(study.read_options()), sample_rate };
        let frames = |recording: &Recording| match &model {
            Some(model) => model.features(recording),
            None => recording.features(study.features(), study.seed()),
        };
        let inputs = InputFiles::new(listed.files().chain(study.files()).chain(self.model.as_deref()));
        let mut archive = ArchiveWriter::create_apart_from(&self.out, inputs)?;
        let written = listed.export(
            |collect| process(&listed.utterances, audio, frames, collect),
            |_, key, frames| Ok(archive.write_matrix(key, &frames)?),
        )?;
        archive.finish()?;
        say(&format!("wrote the features of {written} recordings to {}", self.out.display()));
        Ok(())
    }
}
