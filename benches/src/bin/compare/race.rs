//! `--peers`: the three systems' stages, made comparable.

use std::path::Path;

use anyhow::Result;
use ivlab_benches::{figure, median, print_table};

use crate::ivlab::{Baseline, Run, TV_ITERATIONS};
use crate::peers::Peers;
use crate::targets::Target::{AtLeast, AtMost};
use crate::targets::Targets;
use crate::{Options, Sizes, corpus};

/// The equal settings' passes over every frame.
const UBM_PASSES: usize = 4;
/// Enough further UBM passes for their time to stand out from the noise in that of growth.
const EXTRA_PASSES: usize = 12;

const METHOD: &str = "
- ivlab is timed from an empty cache. Its features include the hashing of the audio, which is a cold run's time
  outside the stages less a warm run's. Its last stage also trains G-PLDA, bootstraps intervals and writes the report.
- ivlab's full UBM pass is the time that further passes add to the `ubm` stage, for each. It includes reading the
  cepstra, deltas and normalisation, as its statistics do. NumPy has Kaldi's finished features in memory.
- The peers time the statistics of both sets together. The test set's share, by frames, is moved to extraction, where
  ivlab spends it. Kaldi's statistics are posteriors only: it sums them again in every later pass.
- An iteration of total variability is a fifth of the stage for ivlab and Kaldi, and the median of its iterations for NumPy.
- Memory is the peak resident size of the largest process, from GNU time. Kaldi runs several processes at once, so its
  total is higher.
- Kaldi's EERs are its own. NumPy's i-vectors go through ivlab's back end.";

/// The runs of ivlab that give one value for each row.
struct Round {
    cold: Run,
    warm: Run,
    more_passes: Run,
    one_thread: Run,
}

impl Round {
    fn run(options: &Options, wav: &Path) -> Result<Self> {
        let one_thread = Baseline::new(options, wav)?.on_one_thread().run(&[])?;
        let baseline = Baseline::new(options, wav)?;
        let (cold, warm) = (baseline.run(&[])?, baseline.run(&[])?);
        let passes = format!("ubm.iterations={}", UBM_PASSES + EXTRA_PASSES);
        Ok(Self { cold, warm, one_thread, more_passes: baseline.run(&[&passes, "ivector.iterations=1"])? })
    }

    fn features(&self) -> f64 {
        self.cold.stage("features") + (self.cold.outside_stages() - self.warm.outside_stages()).max(0.0)
    }

    fn ubm_pass(&self) -> f64 {
        (self.more_passes.stage("ubm") - self.cold.stage("ubm")) / EXTRA_PASSES as f64
    }

    /// All that follows extraction.
    fn back_end(&self) -> f64 {
        let front: f64 = ["ubm", "stats", "tv", "extract"].iter().map(|name| self.cold.stage(name)).sum();
        self.cold.seconds - self.features() - front
    }
}

/// One piece of work: ivlab's seconds, and Kaldi's and NumPy's if they time it.
struct Row {
    work: &'static str,
    ours: f64,
    theirs: [Option<f64>; 2],
    /// How many times faster than each peer ivlab is meant to be.
    targets: [Option<f64>; 2],
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let earlier = options.reuse_peers.then(|| Peers::load(options)).transpose()?;
    if earlier.is_none() {
        Peers::require_installed()?;
    }
    let (data, scratch) = (options.data()?, options.scratch()?);
    let wav = corpus::as_wav(&data, scratch.path())?;
    let mut rounds = Vec::new();
    let mut add_round = || {
        eprintln!("running ivlab, round {} of {}", rounds.len() + 1, options.runs);
        Round::run(options, &wav).map(|round| rounds.push(round))
    };
    let peers = match earlier {
        Some(peers) => (0..options.runs.get()).try_for_each(|_| add_round()).map(|()| peers)?,
        None => Peers::run(options, &wav, add_round)?,
    };

    let Sizes { components, dim, lda } = options.sizes.unwrap_or(Sizes::BASELINE);
    println!("{components} Gaussians, {dim} dimensions, LDA to {lda}, {} threads; wall seconds.", options.threads);
    let source = if options.reuse_peers { "**reused from an earlier run**" } else { "of this run" };
    println!("ivlab's and NumPy's figures are medians (turns: {}). The peers' are {source}.", options.runs);
    print_tables(options, &rounds, &peers)?;
    println!("{METHOD}");
    Ok(())
}

fn rows(rounds: &[Round], Peers { kaldi, numpy, .. }: &Peers) -> Result<Vec<Row>> {
    let ours = |value: fn(&Round) -> f64| median(rounds.iter().map(value));
    let stage = |name| median(rounds.iter().map(|round| round.cold.stage(name)));
    let row = |work, ours, kaldi, numpy| Row { work, ours, theirs: [kaldi, numpy], targets: [None; 2] };
    let aiming = |kaldi, numpy, row| Row { targets: [kaldi, numpy], ..row };

    let (train_frames, test_frames) = (numpy.get("train_frames")?, numpy.get("test_frames")?);
    let both_sets = [kaldi.get("align")?, numpy.get("statistics")?];
    let [train, test] = [train_frames, test_frames]
        .map(|frames| both_sets.map(|seconds| seconds * frames / (train_frames + test_frames)));
    let extraction = [kaldi.get("extract")? + test[0], numpy.get("extract")? + test[1]];
    let iteration = [kaldi.get("train_tv")? / TV_ITERATIONS, numpy.get("tv_iteration")?];
    let kaldi_stages = ["features", "diag_ubm", "align", "train_tv", "extract", "train_plda", "score"];
    let kaldi_total = kaldi_stages.iter().map(|name| kaldi.get(name)).sum::<Result<f64>>()?;
    let kaldi_back_end = kaldi.get("train_plda")? + kaldi.get("score")?;

    Ok(vec![
        aiming(Some(10.0), None, row("features", ours(Round::features), Some(kaldi.get("features")?), None)),
        row("UBM", stage("ubm"), Some(kaldi.get("diag_ubm")?), Some(numpy.get("ubm")?)),
        aiming(None, Some(3.0), row("a full UBM pass", ours(Round::ubm_pass), None, Some(numpy.get("ubm_iteration")?))),
        aiming(None, Some(3.0), row("statistics of the training set", stage("stats"), Some(train[0]), Some(train[1]))),
        aiming(
            Some(25.0),
            Some(2.5),
            row("a total-variability iteration", stage("tv") / TV_ITERATIONS, Some(iteration[0]), Some(iteration[1])),
        ),
        row("extraction, with the test set's statistics", stage("extract"), Some(extraction[0]), Some(extraction[1])),
        row("back end and scores", ours(Round::back_end), Some(kaldi_back_end), None),
        aiming(Some(20.0), None, row("audio to metrics", ours(|round| round.cold.seconds), Some(kaldi_total), None)),
    ])
}

fn print_tables(options: &Options, rounds: &[Round], peers: &Peers) -> Result<()> {
    let (mut table, mut targets) = (Vec::new(), Targets::default());
    for Row { work, ours, theirs, targets: least } in rows(rounds, peers)? {
        let [kaldi, numpy] = theirs.map(|seconds| seconds.map(figure).unwrap_or_default());
        let [to_kaldi, to_numpy] =
            theirs.map(|seconds| seconds.map(|seconds| figure(seconds / ours)).unwrap_or_default());
        table.push([work.into(), figure(ours), kaldi, numpy, to_kaldi, to_numpy]);
        for ((unit, theirs), least) in [" × Kaldi", " × NumPy"].into_iter().zip(theirs).zip(least) {
            if let Some((theirs, least)) = theirs.zip(least) {
                targets.add(work, theirs / ours, unit, AtLeast(least), &format!("{} s", figure(ours)));
            }
        }
    }
    let ours = |value: fn(&Round) -> f64| median(rounds.iter().map(value));
    let (gigabytes, eers, Peers { kaldi, numpy, .. }) =
        (ours(|round| round.cold.gigabytes), rounds[0].cold.eers()?, peers);
    for (name, values) in [
        ("peak memory, GB", [gigabytes, kaldi.gigabytes, numpy.gigabytes]),
        ("EER with PLDA, %", [eers[0], kaldi.eers[0], numpy.eers[0]]),
        ("EER with cosine, %", [eers[1], kaldi.eers[1], numpy.eers[1]]),
    ] {
        let [ours, kaldi, numpy] = values.map(|value| format!("{value:.2}"));
        table.push([name.into(), ours, kaldi, numpy, String::new(), String::new()]);
    }
    print_table(["work", "ivlab", "Kaldi", "NumPy", "Kaldi / ivlab", "NumPy / ivlab"], &table);

    let (one, all) = (ours(|round| round.one_thread.seconds), ours(|round| round.cold.seconds));
    let basis = format!("{} s against {} s", figure(all), figure(one));
    targets.add(&format!("{} threads against one", options.threads), one / all, " ×", AtLeast(1.8), &basis);
    targets.add("peak memory", gigabytes, " GB", AtMost(1.0), "the whole run");
    targets.add("EER", eers[0], "%", AtMost(15.7), "PLDA");
    targets.print();
    Ok(())
}
