//! `--scale`: time and memory at large sizes.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use ivlab_benches::synthetic::{self, Speakers};
use ivlab_benches::{figure, median, peak, seconds};
use ivlab_eval::results::SystemResult;
use ivlab_math::parallel;
use ivlab_plda_core::{Enrollments, SpeakerStatistics, SpeakerSums};
use ivlab_plda_two_cov::Model as Plda;
use ivlab_scoring::{score_matrix, score_matrix_into};

use crate::ivlab::{self, Baseline};
use crate::targets::Target::{AtLeast, AtMost};
use crate::targets::Targets;
use crate::{Options, Sizes, corpus, process};

/// Runs of a short measurement to take the median of.
const REPEATS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Measurement {
    /// 2048 full Gaussians by 400, with total variability and with PPCA; needs --data
    LargeModel,
    /// Ten times the training audio; needs --data
    TenTimes,
    /// 1.2 million short segments, with small models; needs --data
    Segments,
    /// A 10,000 × 10,000 matrix of PLDA scores
    PldaScoring,
    /// `ivlab metrics` on 10 million trials, against pandas and scikit-learn
    Metrics,
    /// PLDA training on a million vectors
    PldaTraining,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let chosen = options.only.as_ref().map_or(Measurement::value_variants(), std::slice::from_ref);
    if chosen.contains(&Measurement::Metrics) {
        process::require_python("pandas or scikit-learn", "pandas, sklearn", "pandas scikit-learn")?;
    }
    let scratch = options.scratch()?;
    let needs_audio =
        chosen.iter().any(|one| matches!(one, Measurement::LargeModel | Measurement::TenTimes | Measurement::Segments));
    let wav = if needs_audio { corpus::as_wav(&options.data()?, scratch.path())? } else { Default::default() };
    let mut targets = Targets::default();
    let outcome = measure_all(options, chosen, &wav, &mut targets);
    // The rows that were measured before a failure are still printed.
    println!("On {} threads.", options.threads);
    targets.print();
    outcome
}

fn measure_all(options: &Options, chosen: &[Measurement], wav: &Path, targets: &mut Targets) -> Result<()> {
    for measurement in chosen {
        eprintln!("measuring {}", measurement.to_possible_value().unwrap_or_default().get_name());
        match measurement {
            Measurement::LargeModel => large_model(options, wav, targets)?,
            Measurement::TenTimes => ten_times(options, wav, targets)?,
            Measurement::Segments => segments(options, wav, targets)?,
            Measurement::PldaScoring => plda_scoring(targets)?,
            Measurement::Metrics => metrics(options, targets)?,
            Measurement::PldaTraining => plda_training(targets)?,
        }
    }
    Ok(())
}

fn add_share_of_peak(targets: &mut Targets, work: &str, flops: f64, seconds: f64, peak: f64, precision: &str) {
    let gigaflops = figure(flops / 1e9);
    let time = figure(seconds);
    let best = figure(peak / 1e9);
    let basis = format!("{gigaflops} GFLOP in {time} s; the {precision} peak is {best} GFLOP/s");
    targets.add(work, 100.0 * flops / seconds / peak, "% of peak", AtLeast(60.0), &basis);
}

/// The models of `voxceleb`, trained on every frame.
fn large_model(options: &Options, wav: &Path, targets: &mut Targets) -> Result<()> {
    let sizes = options.sizes.unwrap_or(Sizes::LARGE);
    let lda = format!(r#"["center", {{ lda = {} }}, "length-norm"]"#, sizes.lda);
    let ppca = format!(r#"systems.ppca={{ embedding = "ppca", transforms = {lda}, backend.kind = "two-cov" }}"#);
    let changes = ["ubm.covariance=full", "ubm.min_posterior=0.025", "ivector.update_residual=true", &ppca];
    let run = Baseline::new(options, wav)?.with_sizes(sizes).run(&changes)?;
    let stages =
        ["ubm", "stats", "scatter", "tv", "extract"].map(|name| format!("{name} {} s", figure(run.stage(name))));
    let work = format!("peak memory with {} full Gaussians by {}", sizes.components, sizes.dim);
    targets.add(&work, run.gigabytes, " GB", AtMost(4.0), &stages.join(", "));
    let basis = format!("{} s against {} s", figure(run.stage("ppca")), figure(run.stage("tv")));
    targets.add("training PPCA", run.stage("tv") / run.stage("ppca"), " × total variability", AtLeast(10.0), &basis);
    Ok(())
}

fn segments(options: &Options, wav: &Path, targets: &mut Targets) -> Result<()> {
    let run = |segments: usize| {
        let cut = options.scratch()?;
        corpus::cut_training(wav, cut.path(), segments)?;
        Baseline::new(options, cut.path())?.with_sizes(options.sizes.unwrap_or(Sizes::SMALL)).run(&[])
    };
    let tenth = run(120_000)?;
    let all = run(1_200_000)?;
    let basis = format!("{} s against {} s", figure(all.seconds), figure(tenth.seconds));
    targets.add("1.2 million segments, against a tenth", all.seconds / tenth.seconds, " ×", AtMost(11.0), &basis);
    let basis = format!("a tenth takes {} GB", figure(tenth.gigabytes));
    targets.add("its peak memory", all.gigabytes, " GB", AtMost(4.0), &basis);
    Ok(())
}

fn ten_times(options: &Options, wav: &Path, targets: &mut Targets) -> Result<()> {
    let repeated = options.scratch()?;
    corpus::repeat_training(wav, repeated.path(), 10)?;
    let once = Baseline::new(options, wav)?.run(&[])?;
    let ten = Baseline::new(options, repeated.path())?.run(&[])?;
    let basis = format!("{} s against {} s", figure(ten.seconds), figure(once.seconds));
    targets.add("ten times the training audio", ten.seconds / once.seconds, " ×", AtMost(11.0), &basis);
    let basis = format!("{} GB against {} GB", figure(ten.gigabytes), figure(once.gigabytes));
    targets.add("its peak memory", ten.gigabytes / once.gigabytes, " ×", AtMost(1.5), &basis);
    Ok(())
}

/// The time includes preparing both sides, and the count is of the final product alone.
fn plda_scoring(targets: &mut Targets) -> Result<()> {
    const SIDE: usize = 10_000;
    const DIM: usize = 200;
    let mut speakers = Speakers::new(1000, DIM);
    let (vectors, labels) = speakers.draw(SIDE);
    let (model, _) = Plda::train(&Default::default(), &vectors, &labels, 1)?;
    let (enrolled, _) = speakers.draw(SIDE);
    let enrolled = Enrollments::single(enrolled);
    let (test, _) = speakers.draw(SIDE);
    let prepare = || model.prepare(&enrolled, &test);

    let fresh = median((0..REPEATS).map(|_| seconds(|| score_matrix(&prepare()))));
    let mut scores = score_matrix(&prepare());
    let reused = median((0..REPEATS).map(|_| seconds(|| score_matrix_into(&mut scores, &prepare()))));
    let flops = (2 * SIDE * SIDE * DIM) as f64;
    let peak = peak::measure::<f64>();
    let work = "10,000 × 10,000 PLDA scores at 200 dimensions, into new memory";
    add_share_of_peak(targets, work, flops, fresh, peak, "f64");
    add_share_of_peak(targets, "the same, into memory that is in use", flops, reused, peak, "f64");
    Ok(())
}

fn metrics(options: &Options, targets: &mut Targets) -> Result<()> {
    const TRIALS: usize = 10_000_000;
    let threads = options.threads.get();
    let scratch = options.scratch()?;
    let trials_file = scratch.path().join("trials");
    let scores_file = scratch.path().join("scores");
    let (is_target, scores) = synthetic::trials(TRIALS);
    write_trials(&trials_file, 0..TRIALS, |trial| if is_target[trial] { "target" } else { "nontarget" })?;
    // A step that shares no factor with the number of trials visits each once.
    for (order, step) in [("in trial order", 1), ("shuffled", 6_180_339)] {
        write_trials(&scores_file, (0..TRIALS).map(|line| line * step % TRIALS), |trial| scores[trial] as f32)?;
        let mut command = ivlab::command("metrics", threads)?;
        command.arg("--json").arg("--scores").arg(&scores_file).arg("--trials").arg(&trials_file);
        let ours = process::measure(&command)?;
        let script = process::script("pandas-metrics.py");
        let theirs = process::measure(process::python(threads).arg(script).args([&scores_file, &trials_file]))?;

        let our_cost = printed_min_dcf(&ours.stdout)?;
        let their_cost = printed_min_dcf(&theirs.stdout)?;
        ensure!((our_cost - their_cost).abs() < 1e-6, "ivlab's minDCF is {our_cost}, and scikit-learn's {their_cost}");

        let work = format!("`ivlab metrics` on 10 million trials, scores {order}");
        let basis = format!("{} s against {} s", figure(ours.seconds), figure(theirs.seconds));
        targets.add(&work, theirs.seconds / ours.seconds, " × pandas", AtLeast(5.0), &basis);
        let basis = format!("pandas takes {} GB", figure(theirs.gigabytes));
        targets.add("its peak memory", ours.gigabytes, " GB", AtMost(1.0), &basis);
    }
    Ok(())
}

fn printed_min_dcf(json: &str) -> Result<f64> {
    let result: SystemResult = serde_json::from_str(json)?;
    let cost = result.min_dcf.first().context("no minDCF was printed")?;
    Ok(cost.value)
}

/// Writes `enroll test value` lines. Each of 100,000 recordings is paired with 100 others. The ids are as long as
/// LibriSpeech's.
fn write_trials<V: std::fmt::Display>(
    path: &Path,
    trials: impl Iterator<Item = usize>,
    value: impl Fn(usize) -> V,
) -> Result<()> {
    let id = |index: usize| format!("{:04}-{:06}-{:04}", index / 100, index / 10, index % 10);
    let ids: Vec<String> = (0..100_000).map(id).collect();
    let mut file = BufWriter::new(File::create(path)?);
    for trial in trials {
        let enroll = trial / 100;
        let test = (enroll + 1 + trial % 100 * 997) % ids.len();
        writeln!(file, "{} {} {}", ids[enroll], ids[test], value(trial))?;
    }
    // Otherwise the system would write it out while a program is being timed.
    Ok(file.into_inner()?.sync_all()?)
}

fn plda_training(targets: &mut Targets) -> Result<()> {
    let million = time_plda_training(1_000_000)?;
    let tenth = time_plda_training(100_000)?;
    let work = "a PLDA iteration on a million 256-dimensional vectors of 7,000 speakers, against a tenth of them";
    let basis = format!(
        "{} s against {} s, after one pass of {} s",
        figure(million.iteration),
        figure(tenth.iteration),
        figure(million.pass)
    );
    // The ratio should be 1; the rest is room for noise.
    targets.add(work, million.iteration / tenth.iteration, " ×", AtMost(1.2), &basis);
    Ok(())
}

struct TrainingSeconds {
    /// The one pass over the vectors.
    pass: f64,
    /// The median EM iteration.
    iteration: f64,
}

/// Each batch is drawn, added and dropped, so no second pass is possible. Drawing is not timed.
fn time_plda_training(vectors: usize) -> Result<TrainingSeconds> {
    const DIM: usize = 256;
    let mut speakers = Speakers::new(7000, DIM);
    let mut sums = SpeakerSums::new(DIM);
    let mut pass = 0.0;
    for batch in parallel::blocks(vectors, 16_384) {
        let (vectors, labels) = speakers.draw(batch.len());
        pass += seconds(|| sums.add(&vectors, &labels));
    }

    let statistics = SpeakerStatistics::new(&sums)?;
    let mut model = Plda::initial(&Default::default(), &statistics)?;
    let mut iterations = Vec::new();
    for _ in 0..2 * REPEATS {
        let start = Instant::now();
        model.update(&statistics)?;
        iterations.push(start.elapsed().as_secs_f64());
    }
    Ok(TrainingSeconds { pass, iteration: median(iterations) })
}
