//! `fetch` and `import`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{ArgGroup, Args};
use ivlab_corpus::archive::KaldiPlda;
use ivlab_corpus::{Input, fetch, import};
use ivlab_outputs::InputFiles;
use ivlab_system::Model;

use super::{Out, check_new_file};
use crate::progress::{Progress, warn};

fn print_summary(out: Out<'_>, summary: &import::Summary, folder: &Path) -> Result<()> {
    writeln!(out, "{}", summary.to_string().trim_end())?;
    let recipe = if summary.input == Input::Embeddings { "embeddings" } else { "robust" };
    writeln!(out, "Next: ivlab eval {recipe} --data {}", folder.display())?;
    Ok(())
}

/// Download a public corpus, verify it, and make it ready for `eval`
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab fetch librispeech --out libri
  ivlab fetch librispeech --from /corpora/LibriSpeech --out libri

Run again, an interrupted download goes on where it stopped.")]
pub(crate) struct Fetch {
    /// `librispeech`, or a manifest file
    corpus: String,
    /// The corpus folder to write [default: the corpus's name]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The parts to use, such as dev-clean,test-clean [default: the manifest's choice]
    #[arg(long, value_name = "PARTS", value_delimiter = ',')]
    parts: Vec<String>,
    /// The address of a folder that serves the same archives
    #[arg(long, value_name = "URL", conflicts_with = "from")]
    mirror: Option<String>,
    /// Prepare an unpacked copy where it lies, with no download
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Decides which trials are drawn
    #[arg(long)]
    seed: Option<u64>,
}

impl Fetch {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let named = Path::new(&self.corpus);
        let manifest =
            if named.is_file() { fetch::Manifest::read(named)? } else { fetch::Manifest::builtin(&self.corpus)? };
        let folder = self.out.unwrap_or_else(|| named.file_stem().unwrap_or_default().into());
        let mut options = fetch::Options::new(folder);
        options.parts = self.parts;
        options.mirror = self.mirror;
        options.from = self.from;
        options.seed = self.seed.unwrap_or(options.seed);
        let summary = fetch_with_progress(&manifest, &options)?;
        writeln!(out, "{}", manifest.credit())?;
        print_summary(out, &summary, &options.out)
    }
}

/// Shows one progress bar for each step of the download.
fn fetch_with_progress(manifest: &fetch::Manifest, options: &fetch::Options) -> Result<import::Summary> {
    let progress = Progress::default();
    let mut step = String::new();
    let summary = fetch::fetch(manifest, options, &mut |event| {
        if event.label != step {
            progress.finish(&step, true);
            step = event.label.to_owned();
            progress.start(&step, &step);
        }
        let fraction = event.total.map_or(0.0, |total| event.done as f64 / total.max(1) as f64);
        progress.advance(&step, fraction);
    });
    progress.finish(&step, summary.is_ok());
    Ok(summary?)
}

/// Make a corpus from a tree of speaker folders or a list, or a model from those of Kaldi or VBx
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab import recordings/ --out corpus         SPEAKER/FILE, or SPEAKER/SESSION/FILE as in VoxCeleb
  ivlab import list.csv --out corpus            columns path and speaker, and perhaps session, gender, split
  ivlab import vectors/ --out corpus            the same with .npy files of embeddings, in a tree or a list
  ivlab import vectors.csv --out corpus         columns speaker and e0, e1 and so on
  ivlab import --kaldi-plda exp/plda --out model.h5
  ivlab import --kaldi-model exp/extractor --out model.h5
  ivlab import --vbx models/ResNet101_16kHz --out model.h5")]
#[command(group(ArgGroup::new("model").conflicts_with_all(["source", "seed", "test_fraction", "dev_fraction"])))]
pub(crate) struct Import {
    /// A folder of speakers' folders, or a CSV or TSV list
    #[arg(required_unless_present = "model")]
    source: Option<PathBuf>,
    /// The corpus folder, or the model file, to write
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Decides the split and the trials
    #[arg(long)]
    seed: Option<u64>,
    /// The share of speakers for test/, when the source gives no split
    #[arg(long, value_name = "SHARE")]
    test_fraction: Option<f64>,
    /// The share of speakers for dev/; of the training speakers, when the source gives a split
    #[arg(long, value_name = "SHARE")]
    dev_fraction: Option<f64>,
    /// Replace a corpus or model that is already there
    #[arg(long)]
    overwrite: bool,
    /// A PLDA that Kaldi wrote, to become a model that scores embeddings
    #[arg(long, value_name = "FILE", group = "model")]
    kaldi_plda: Option<PathBuf>,
    /// A folder with Kaldi's final.ubm and final.ie, and perhaps its options and back end, to become a model for audio
    #[arg(long, value_name = "DIR", group = "model")]
    kaldi_model: Option<PathBuf>,
    /// A folder with VBx's plda and transform.h5, to become a model that diarizes embeddings
    #[arg(long, value_name = "DIR", group = "model", conflicts_with = "no_rescale")]
    vbx: Option<PathBuf>,
    /// Score without Kaldi's rescaling, like its --normalize-length=false
    #[arg(long, requires = "model")]
    no_rescale: bool,
}

impl Import {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        if let Some(path) = &self.kaldi_plda {
            return self.import_kaldi_plda(path, out);
        }
        if let Some(folder) = &self.kaldi_model {
            return self.import_kaldi_model(folder, out);
        }
        if let Some(folder) = &self.vbx {
            return self.import_vbx(folder, out);
        }
        self.import_corpus(out)
    }

    fn import_vbx(&self, folder: &Path, out: Out<'_>) -> Result<()> {
        check_new_file(&self.out, &Model::vbx_files(folder), self.overwrite)?;
        Model::from_vbx(folder)?.save(&self.out)?;
        writeln!(out, "Wrote {}, for embeddings; `ivlab diarize` and `ivlab score` apply it.", self.out.display())?;
        Ok(())
    }

    fn import_kaldi_model(&self, folder: &Path, out: Out<'_>) -> Result<()> {
        check_new_file(&self.out, &Model::kaldi_system_files(folder), self.overwrite)?;
        let (model, warnings) = Model::from_kaldi_system(folder, !self.no_rescale)?;
        for warning in &warnings {
            warn(warning);
        }
        model.save(&self.out)?;
        writeln!(out, "Wrote {}, for audio; `ivlab verify` and `ivlab score` apply it.", self.out.display())?;
        Ok(())
    }

    fn import_kaldi_plda(&self, path: &Path, out: Out<'_>) -> Result<()> {
        check_new_file(&self.out, &[path.to_owned()], self.overwrite)?;
        let plda = KaldiPlda::read(path)?;
        let dim = plda.mean.len();
        let model = Model::from_kaldi_plda(plda, !self.no_rescale).with_context(|| path.display().to_string())?;
        model.save(&self.out)?;
        writeln!(out, "Wrote {}, for embeddings of {dim} dimensions; `ivlab score` applies it.", self.out.display())?;
        Ok(())
    }

    fn import_corpus(self, out: Out<'_>) -> Result<()> {
        let mut settings = import::Settings::default();
        settings.seed = self.seed.unwrap_or(settings.seed);
        settings.test_fraction = self.test_fraction.unwrap_or(settings.test_fraction);
        settings.dev_fraction = self.dev_fraction.unwrap_or(settings.dev_fraction);
        settings.overwrite = self.overwrite;
        let inputs = InputFiles::new(self.source.as_deref());
        for table in import::corpus_tables().map(|name| self.out.join(name)).filter(|table| table.is_file()) {
            inputs.check(&table)?;
        }
        let survey = import::survey(self.source.unwrap_or_default())?;
        for warning in &survey.warnings {
            warn(warning);
        }
        let summary = import::write_corpus(&self.out, survey.recordings, &settings)?;
        print_summary(out, &summary, &self.out)
    }
}
