//! The GMM-UBM system: a MAP-adapted mixture for each speaker, scored on the test recording's frames.

use anyhow::{Result, bail, ensure};
use ivlab_artifact::Group;
use ivlab_gmm::{Accumulator, Aligner, MapSettings, Pruning, SpeakerModel, TopScorer, Ubm};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Backend, Enrolled, Recordings, Scorer, Training, distinct};
use crate::recipe::Enrollment;

/// Speakers are adapted in rounds whose models take about this much memory.
pub(crate) const BYTES_PER_ROUND: usize = 256 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// How many of the UBM's best components score a frame.
    top: usize,
    map: MapSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self { top: 5, map: MapSettings::default() }
    }
}

impl Backend for Settings {
    fn scores_frames(&self) -> bool {
        true
    }

    fn validate(&self) -> Result<()> {
        ensure!(self.top >= 1, "`top` must be at least 1");
        Ok(self.map.validate()?)
    }

    fn check_size(&self, _: usize, _: usize) -> Result<()> {
        Ok(())
    }

    fn train(&self, training: Training<'_>) -> Result<(Box<dyn Scorer>, Vec<f64>)> {
        let Training::Ubm(ubm) = training else { bail!("this back end is made from a UBM") };
        Ok((Box::new(GmmUbm::new(ubm.to_diagonal(), self)), Vec::new()))
    }

    fn load(&self, group: &Group) -> Result<Box<dyn Scorer>> {
        Ok(Box::new(GmmUbm::new(group.load("ubm")?, self)))
    }
}

struct GmmUbm {
    aligner: Aligner,
    scorer: TopScorer,
    ubm: Ubm,
    map: MapSettings,
}

impl GmmUbm {
    fn new(ubm: Ubm, settings: &Settings) -> Self {
        Self {
            aligner: Aligner::new(&ubm, Pruning::EXACT),
            scorer: TopScorer::new(&ubm, settings.top),
            ubm,
            map: settings.map.clone(),
        }
    }

    fn adapt(&self, recordings: &dyn Recordings, rows: &[u32]) -> Result<SpeakerModel> {
        let mut sums = Accumulator::new(&self.ubm);
        for &row in rows {
            sums.add(&self.aligner, &recordings.get(row)?);
        }
        Ok(self.scorer.speaker(&sums.adapt(&self.ubm, &self.map)))
    }
}

impl Scorer for GmmUbm {
    fn dim(&self) -> usize {
        self.ubm.dim()
    }

    /// Exact enrolment pools a speaker's statistics into one model; averaging scores a model of each recording.
    fn score(
        &self,
        enrolled: Enrolled<'_>,
        mode: Enrollment,
        test: &dyn Recordings,
        pairs: &[[u32; 2]],
    ) -> Result<Vec<f64>> {
        let (speakers, places) = distinct(pairs, 0);
        let mut models: Vec<&[u32]> = Vec::new();
        let mut first_models = vec![0];
        for &speaker in &speakers {
            let rows = &enrolled.speakers[speaker as usize];
            models.extend(rows.chunks(if mode == Enrollment::Average { 1 } else { rows.len() }));
            first_models.push(models.len());
        }
        let models_of = |trial: usize| first_models[places[trial] as usize]..first_models[places[trial] as usize + 1];
        let round_len = (BYTES_PER_ROUND / (8 * self.ubm.means().as_slice().len())).max(1);
        let mut requests: Vec<Request> = (0..pairs.len())
            .flat_map(|trial| {
                models_of(trial).map(move |model| Request {
                    round: model / round_len,
                    test: pairs[trial][1],
                    model,
                    trial,
                })
            })
            .collect();
        requests.sort_unstable();

        let mut scores = vec![0.0; pairs.len()];
        for (round, models) in requests.chunk_by(|a, b| a.round == b.round).zip(models.chunks(round_len)) {
            let adapted =
                models.par_iter().map(|rows| self.adapt(enrolled.recordings, rows)).collect::<Result<Vec<_>>>()?;
            let by_test = round.par_chunk_by(|a, b| a.test == b.test).map(|requests| {
                let speakers: Vec<&SpeakerModel> =
                    requests.iter().map(|request| &adapted[request.model % round_len]).collect();
                Ok(self.scorer.score(&test.get(requests[0].test)?, &speakers))
            });
            for (request, score) in round.iter().zip(by_test.collect::<Result<Vec<_>>>()?.into_iter().flatten()) {
                scores[request.trial] += score / models_of(request.trial).len() as f64;
            }
        }
        Ok(scores)
    }

    fn save(&self, group: &Group) -> Result<()> {
        Ok(group.save("ubm", &self.ubm)?)
    }
}

/// One model against one test recording, ordered so that a round reads each recording once.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Request {
    round: usize,
    test: u32,
    model: usize,
    trial: usize,
}
