//! The features that a Kaldi system's option files describe.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use ivlab_corpus::lists::{KaldiOption, read_kaldi_options};
use ivlab_features::{Normalization, Settings, Window};

/// Sets one option. It gives false for one that ivlab cannot honour, and an error for a value of the wrong kind.
type Apply = fn(&mut Settings, &KaldiOption) -> Result<bool>;

const FILES: [(&str, Apply); 3] = [("mfcc.conf", apply_mfcc), ("vad.conf", apply_vad), ("delta_opts", apply_deltas)];
/// Other scripts of Kaldi change the features by these.
const UNUSED_FILES: [&str; 3] = ["cmvn_opts", "splice_opts", "final.mat"];

/// Where a folder has one of the option files: in itself, in its `conf`, or in both. The first is used.
fn find(folder: &Path, name: &str) -> impl Iterator<Item = PathBuf> + use<> {
    [folder.join(name), folder.join("conf").join(name)].into_iter().filter(|path| path.exists())
}

/// The option files that `folder` has.
pub(super) fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    FILES.into_iter().filter_map(|(name, _)| find(folder, name).next())
}

/// The settings of the option files in `folder`. Each file that is missing adds a warning.
pub(super) fn read_features(folder: &Path, warnings: &mut Vec<String>) -> Result<Settings> {
    let mut features = kaldi_defaults();
    for (name, apply) in FILES {
        let mut found = find(folder, name);
        let Some(path) = found.next() else {
            warnings.push(format!(
                "{} has no {name}, so Kaldi's defaults are taken\n  help: if the system had one, copy it there",
                folder.display()
            ));
            continue;
        };
        if let Some(other) = found.next() {
            warnings.push(format!("{} is used, and not {}\n  help: remove one", path.display(), other.display()));
        }
        for option in read_kaldi_options(&path)? {
            let KaldiOption { name, value, line, .. } = &option;
            let place = format!("{}:{line}", path.display());
            if !apply(&mut features, &option).with_context(|| format!("{place}: `--{name}={value}`"))? {
                bail!(
                    "{place}: ivlab cannot compute features with `--{name}={value}`\n  \
                     help: if that is spelt right, extract the i-vectors with Kaldi, and use `ivlab import --kaldi-plda`"
                );
            }
        }
    }
    for path in UNUSED_FILES.map(|name| folder.join(name)).into_iter().filter(|path| path.exists()) {
        warnings.push(format!(
            "as in sid/extract_ivectors.sh, {} is not used\n  \
             help: if the system needs it, extract the i-vectors with Kaldi, and use `ivlab import --kaldi-plda`",
            path.display()
        ));
    }
    features.validate().with_context(|| format!("the options in {} do not fit together", folder.display()))?;
    Ok(features)
}

/// The defaults of Kaldi's programs, with the normalisation that its `sid` scripts always apply.
fn kaldi_defaults() -> Settings {
    let mut features = Settings::default();
    features.mel_bins = 23;
    features.cepstra = 13;
    features.high_frequency = 0.0;
    features.snip_edges = true;
    features.vad.threshold = 5.0;
    features.delta_window = 2;
    features.normalization = Normalization::Sliding;
    features.normalization_window = 300;
    features
}

fn apply_mfcc(features: &mut Settings, option: &KaldiOption) -> Result<bool> {
    let value = option.value.as_str();
    match option.name.as_str() {
        "sample-frequency" => features.sample_rate = number::<f64>(value)? as u32,
        "frame-length" => features.frame_length_ms = number(value)?,
        "frame-shift" => features.frame_shift_ms = number(value)?,
        "num-mel-bins" => features.mel_bins = number(value)?,
        "num-ceps" => features.cepstra = number(value)?,
        "low-freq" => features.low_frequency = number(value)?,
        "high-freq" => features.high_frequency = number(value)?,
        "preemphasis-coefficient" => features.preemphasis = number(value)?,
        "cepstral-lifter" => features.lifter = number(value)?,
        "dither" => features.dither = number(value)?,
        "snip-edges" => features.snip_edges = boolean(value)?,
        "window-type" => {
            features.window = match value {
                "povey" => Window::Povey,
                "hamming" => Window::Hamming,
                "hanning" => Window::Hann,
                "blackman" => Window::Blackman,
                "rectangular" => Window::Rectangular,
                _ => return Ok(false),
            }
        }
        // These can only have their defaults. Without the energy, Kaldi's VAD would go by the zeroth cepstrum.
        "use-energy" | "raw-energy" | "remove-dc-offset" | "round-to-power-of-two" => return boolean(value),
        "htk-compat" | "subtract-mean" => return Ok(!boolean(value)?),
        "energy-floor" => return Ok(number::<f64>(value)? == 0.0),
        "blackman-coeff" => return Ok(number::<f64>(value)? == 0.42),
        "vtln-warp" => return Ok(number::<f64>(value)? == 1.0),
        "channel" => return Ok(number::<i32>(value)? == -1),
        // These change no feature of audio at the system's own rate.
        "allow-downsample"
        | "allow-upsample"
        | "debug-mel"
        | "max-feature-vectors"
        | "min-duration"
        | "output-format"
        | "verbose"
        | "vtln-high"
        | "vtln-low" => {}
        _ => return Ok(false),
    }
    Ok(true)
}

fn apply_vad(features: &mut Settings, option: &KaldiOption) -> Result<bool> {
    let value = option.value.as_str();
    match option.name.as_str() {
        "vad-energy-threshold" => features.vad.threshold = number(value)?,
        "vad-energy-mean-scale" => features.vad.mean_scale = number(value)?,
        "vad-frames-context" => features.vad.context = number(value)?,
        "vad-proportion-threshold" => features.vad.proportion = number(value)?,
        "omit-unvoiced-utts" | "verbose" => {}
        _ => return Ok(false),
    }
    Ok(true)
}

fn apply_deltas(features: &mut Settings, option: &KaldiOption) -> Result<bool> {
    let value = option.value.as_str();
    match option.name.as_str() {
        "delta-order" => features.deltas = number(value)?,
        "delta-window" => features.delta_window = number(value)?,
        "truncate" => return Ok(number::<usize>(value)? == 0),
        _ => return Ok(false),
    }
    Ok(true)
}

fn number<T: FromStr>(value: &str) -> Result<T> {
    value.parse().ok().context("the value is not a number of the right kind\n  help: write it as Kaldi would take it")
}

fn boolean(value: &str) -> Result<bool> {
    match value.to_lowercase().as_str() {
        "true" | "t" | "1" | "" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => bail!("the value is not a truth value\n  help: write `true` or `false`"),
    }
}
