//! On a real Slurm. The tests share its few CPUs, so none keeps a task running while it waits for another to start.

use std::process::Command;

use crate::rig::{Rig, wait_until};

fn slurm(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output().unwrap();
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// The state of each of a job's tasks.
fn states(job: &str) -> Vec<String> {
    let listed = slurm("squeue", &["--noheader", "--array", "--states=all", "--format=%T", "--jobs", job]);
    listed.lines().map(String::from).collect()
}

/// Each EM step of the small recipe was one array, except `step`.
fn assert_only_repeated(rig: &Rig, step: Option<&str>) {
    let arrays = rig.arrays();
    for array in &arrays {
        let is_em_step = array.step().contains('.');
        if is_em_step && Some(array.step()) != step {
            assert_eq!(rig.sizes(array.step()).len(), 1, "{arrays:#?}");
        }
    }
}

fn demo_matches_a_local_run(jobs: usize) {
    let Some(mut rig) = Rig::cluster(&format!("jobs = {jobs}")) else { return };
    rig.settings.clear();
    rig.start().succeeds();
    rig.assert_matches_local_run();
    for step in ["features", "stats", "extract", "ubm.e-step-1", "ubm.e-step-4", "tv.e-step-1", "tv.e-step-5"] {
        let sizes = rig.sizes(step);
        assert!(!sizes.is_empty() && sizes.iter().all(|&size| size == jobs), "{step}: {sizes:?}");
    }
    // The whole training set, and the calibration's fold.
    assert_eq!(rig.sizes("tv.m-step-5"), [1, 1]);

    let said = rig.start_locally().succeeds();
    assert!(!said.contains("train: done"), "a local run did not find the cluster's work:\n{said}");
    rig.assert_matches_local_run();
}

#[test]
fn demo_with_two_jobs_matches_a_local_run() {
    demo_matches_a_local_run(2);
}

#[test]
fn demo_with_five_jobs_matches_a_local_run() {
    demo_matches_a_local_run(5);
}

#[test]
fn simulated_conditions_match_a_local_run() {
    let Some(mut rig) = Rig::cluster("jobs = 3") else { return };
    rig.settings.extend([
        "simulations.room={reverb={},noise={kinds=['colored','babble']}}",
        "simulations.phone={crop={seconds=1},band={high=3400},codec={}}",
        "augment.simulations=['room']",
        "data.test_conditions=['room/phone']",
        "calibration.conditions=['clean','room']",
        "calibration.measures=['snr','fit']",
    ]);
    rig.start().succeeds();
    rig.assert_matches_local_run();
}

#[test]
fn a_task_killed_mid_iteration_is_submitted_again_alone() {
    let Some(rig) = Rig::cluster("jobs = 2") else { return };
    // The kernel kills the worker as it writes its sums.
    rig.hook("if during tv.e-step-2 1 && once; then ulimit -c 0; ulimit -f 4; fi");
    let said = rig.start().succeeds();
    assert_eq!(said.matches("submitting it again").count(), 1, "{said}");
    assert!(said.contains("_1 ended as FAILED"), "{said}");
    assert_eq!(rig.sizes("tv.e-step-2"), [2, 1]);
    assert_only_repeated(&rig, Some("tv.e-step-2"));
    rig.assert_matches_local_run();
}

#[test]
fn a_cancelled_array_is_submitted_again() {
    let Some(rig) = Rig::cluster("jobs = 3") else { return };
    rig.hook("if during ubm.e-step-1; then hold; fi");
    let mut run = rig.start();
    let job = run.held_job();
    slurm("scancel", &[&job]);
    run.wait_until(|| states(&job).iter().all(|state| state == "CANCELLED"));
    rig.release_tasks();
    assert!(run.succeeds().contains("ended as CANCELLED"));
    assert_eq!(rig.sizes("ubm.e-step-1").iter().sum::<usize>(), 3 + 3);
    assert_only_repeated(&rig, Some("ubm.e-step-1"));
    rig.assert_matches_local_run();
}

#[test]
fn a_restarted_submitter_takes_over_running_tasks() {
    let Some(rig) = Rig::cluster("jobs = 2") else { return };
    rig.hook("if during tv.e-step-2 1; then hold; fi");
    let mut run = rig.start();
    run.held_job();
    drop(run);

    let asked = rig.queue_requests();
    let mut run = rig.start();
    // It asks once as it starts, and again only when it has tasks in flight.
    run.wait_until(|| rig.queue_requests() >= asked + 2);
    rig.release_tasks();
    run.succeeds();
    assert_only_repeated(&rig, None);
    assert_eq!(rig.sizes("features"), [2, 2]);
    rig.assert_matches_local_run();
    let results: serde_json::Value =
        serde_json::from_slice(&std::fs::read(rig.path("out/results.json")).unwrap()).unwrap();
    let tv = results["stages"].as_array().unwrap().iter().find(|stage| stage["name"] == "tv").unwrap();
    assert_eq!(tv["resumed_from"], 1);
}

#[test]
fn ctrl_c_cancels_our_jobs_and_no_others() {
    struct Bystander(String);
    impl Drop for Bystander {
        fn drop(&mut self) {
            let _ = Command::new("scancel").arg(&self.0).status();
        }
    }

    let Some(rig) = Rig::cluster("jobs = 2") else { return };
    let options = ["--parsable", "--hold", "--job-name=ivlab-bystander", "--output=/dev/null", "--wrap=true"];
    let bystander = Bystander(slurm("sbatch", &options));
    rig.hook("hold");
    let mut run = rig.start();
    run.held_job();
    run.signal("INT");
    run.fails_saying(&["interrupted"]);
    for array in rig.arrays() {
        wait_until(|| states(&array.job).iter().all(|state| state == "CANCELLED"));
    }
    assert_eq!(states(&bystander.0), ["PENDING"]);
}

#[test]
fn a_stage_waits_for_drained_nodes() {
    let Some(rig) = Rig::cluster("jobs = 1\n[stages.backend]\npartition = \"drained\"") else { return };
    let mut run = rig.start();
    run.wait_until_it_says("no node can run the jobs of `[stages.backend]` now");
    let backend = || rig.arrays().into_iter().find(|array| array.step() == "backend");
    run.wait_until(|| backend().is_some());
    let job = backend().unwrap().job;
    run.wait_until_it_says(&format!("Slurm holds job {job} back"));
    slurm("scontrol", &["update", &format!("JobId={job}"), "Partition=main"]);
    run.succeeds();
    rig.assert_matches_local_run();
}

#[test]
fn a_job_whose_answer_was_lost_is_found_and_not_submitted_again() {
    let Some(rig) = Rig::cluster("jobs = 2") else { return };
    rig.write("lose-answer", "");
    // Each of these would hide jobs from ivlab, or keep it from learning their ids.
    let misleading = [
        ("SQUEUE_PARTITION", "drained"),
        ("SQUEUE_NAMES", "other"),
        ("SQUEUE_FORMAT2", "Name"),
        ("SBATCH_JOB_NAME", "other"),
        ("SBATCH_ARRAY_INX", "7"),
        ("SBATCH_WAIT", "1"),
    ];
    let said = rig.spawn(rig.command().envs(misleading)).succeeds();
    assert!(said.contains("Zero Bytes were transmitted or received; trying again"), "{said}");
    assert_eq!(rig.sizes("features"), [2, 2]);
    assert_only_repeated(&rig, None);
    rig.assert_matches_local_run();
}

#[test]
fn an_option_that_swallows_the_next_one_is_an_error_and_leaves_no_job() {
    let Some(rig) = Rig::cluster("sbatch_options = [\"--hold\", \"--comment\"]") else { return };
    rig.start().fails_saying(&["in place of a job id", "has its value"]);
    let [submission] = &rig.lines("submissions")[..] else { panic!("{:?}", rig.lines("submissions")) };
    let job = submission.strip_prefix("Submitted batch job ").unwrap().split(' ').next().unwrap();
    assert_eq!(states(job).first().map(String::as_str), Some("CANCELLED"));
}

#[test]
fn a_rejected_partition_is_an_error_before_any_work() {
    let Some(rig) = Rig::cluster("partition = \"nowhere\"") else { return };
    rig.start().fails_saying(&["invalid partition specified: nowhere", "help: check the site file"]);
    rig.set_site("[stages.scores]\npartition = \"nowhere\"");
    rig.start().fails_saying(&["[stages.scores]", "invalid partition specified: nowhere"]);
    assert!(rig.arrays().is_empty());
}
