//! Runs kernels under criterion, and sets their rates against this machine's peak.

use std::fmt::Display;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use ivlab_benches::{figure, median, peak, print_table};

/// The operations for one item, and their precision.
#[derive(Clone, Copy)]
pub(crate) enum Flops {
    Single(f64),
    Double(f64),
    /// The work is not arithmetic.
    Uncounted,
}

/// What one run of a kernel does: so many items, of this name, at this cost each.
#[derive(Clone, Copy)]
pub(crate) struct Work(pub usize, pub &'static str, pub Flops);

pub(crate) struct Suite {
    criterion: Criterion,
    /// Each selected kernel's name, work and median seconds.
    measured: Vec<(String, Work, f64)>,
}

impl Suite {
    pub(crate) fn from_arguments() -> Self {
        let criterion = Criterion::default()
            .sample_size(10)
            .warm_up_time(Duration::from_millis(500))
            .measurement_time(Duration::from_millis(2500));
        Self { criterion: criterion.configure_from_args(), measured: Vec::new() }
    }

    /// `run` does the work once and returns its seconds, so that it can first build its inputs, off the clock.
    /// It is called only if the kernel is selected.
    pub(crate) fn add(&mut self, kernel: &str, size: impl Display, work: Work, mut run: impl FnMut() -> f64) {
        let mut times = Vec::new();
        let mut group = self.criterion.benchmark_group(kernel);
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(work.0 as u64));
        group.bench_function(size.to_string(), |bencher| {
            if times.is_empty() {
                // Criterion would plan its samples by the time that the first run takes to build the inputs.
                times.push(run());
            }
            bencher.iter_custom(|runs| {
                Duration::from_secs_f64((0..runs).map(|_| run()).inspect(|&time| times.push(time)).sum())
            });
        });
        group.finish();
        if !times.is_empty() {
            self.measured.push((format!("{kernel}/{size}"), work, median(times)));
        }
    }

    pub(crate) fn print_summary(self) {
        if self.measured.is_empty() {
            return;
        }
        let (single, double) = (peak::measure::<f32>(), peak::measure::<f64>());
        let row = |(name, Work(items, unit, flops), seconds): (String, Work, f64)| {
            let rate = items as f64 / seconds;
            let against = |flops: f64, peak: f64, precision: &str| {
                [figure(rate * flops / 1e9), format!("{:.0}% of {precision}", 100.0 * rate * flops / peak)]
            };
            let [speed, share] = match flops {
                Flops::Single(flops) => against(flops, single, "f32"),
                Flops::Double(flops) => against(flops, double, "f64"),
                Flops::Uncounted => Default::default(),
            };
            [name, format!("{items} {unit}"), figure(seconds * 1e3), figure(rate), speed, share]
        };
        let rows: Vec<_> = self.measured.into_iter().map(row).collect();
        print_table(["kernel", "work", "median ms", "items a second", "GFLOP/s", "share of peak"], &rows);
        let (threads, single, double) = (rayon::current_num_threads(), figure(single / 1e9), figure(double / 1e9));
        println!("\nPeak on {threads} threads: {single} GFLOP/s in f32, and {double} in f64.");
    }
}
