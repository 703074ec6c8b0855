//! A back end with its way of enrolling and its score normalisation.

use anyhow::{Result, ensure};
use ivlab_artifact::Group;
use ivlab_numeric::random;
use ivlab_scoring::{Chain, CohortMoments, Normalization};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::vectors::VectorScorer;
use super::{BackendSettings, Enrolled, Recordings, Scorer, Stack, distinct};
use crate::recipe::Enrollment;

/// Cohort scores that are held at once.
const COHORT_SCORES_PER_ROUND: usize = 1 << 21;

/// What a stored system needs besides its arrays.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SystemSettings {
    pub backend: BackendSettings,
    pub enrollment: Enrollment,
    pub normalization: Option<Normalization>,
}

pub(crate) struct TrainedSystem {
    settings: SystemSettings,
    pub scorer: Box<dyn Scorer>,
    /// Training recordings that stand for other speakers; empty without normalisation.
    cohort: Stack,
}

impl TrainedSystem {
    /// Completes a scorer with a seeded cohort, drawn from the given `rows` of the training recordings.
    pub(crate) fn new(
        settings: SystemSettings,
        scorer: Box<dyn Scorer>,
        training: &dyn Recordings,
        rows: &[u32],
        seed: u64,
    ) -> Result<Self> {
        let mut cohort = Stack::new(scorer.dim());
        if let Some(normalization) = &settings.normalization {
            let mut rows: Vec<u32> = rows.iter().copied().filter(|&row| training.contains(row)).collect();
            ensure!(rows.len() >= 2, "score normalisation needs at least two training recordings");
            rows.shuffle(&mut random::stream(seed, "cohort"));
            for &row in rows.iter().take(normalization.cohort) {
                cohort.push(&training.get(row)?);
            }
        }
        Ok(Self { settings, scorer, cohort })
    }

    /// A PLDA from elsewhere, which takes embeddings as they are.
    pub(crate) fn from_plda(model: ivlab_plda_two_cov::Model) -> Self {
        let mut backend = ivlab_plda_two_cov::Settings::default();
        backend.rescale = model.rescale();
        Self {
            settings: SystemSettings {
                backend: BackendSettings::TwoCov(backend),
                enrollment: Enrollment::Exact,
                normalization: None,
            },
            cohort: Stack::new(model.dim()),
            scorer: Box::new(VectorScorer { chain: Chain::identity(model.dim()), model }),
        }
    }

    /// Scores each pair of an enrolled speaker and a row of `test`.
    pub(crate) fn score(&self, enrolled: Enrolled<'_>, test: &dyn Recordings, pairs: &[[u32; 2]]) -> Result<Vec<f64>> {
        if pairs.is_empty() {
            return Ok(Vec::new());
        }
        let mode = self.settings.enrollment;
        let mut scores = self.scorer.score(enrolled, mode, test, pairs)?;
        if let Some(normalization) = &self.settings.normalization {
            let members: Vec<Vec<u32>> = (0..self.cohort.len() as u32).map(|member| vec![member]).collect();
            let cohort = Enrolled { recordings: &self.cohort, speakers: &members };
            let as_enrolled = |pairs: &[[u32; 2]]| self.scorer.score(enrolled, mode, &self.cohort, pairs);
            let as_test = |pairs: &[[u32; 2]]| self.scorer.score(cohort, mode, test, pairs);
            let of_enrolled =
                normalization.uses_enroll().then(|| self.moments(normalization, pairs, 0, &as_enrolled)).transpose()?;
            let of_test =
                normalization.uses_test().then(|| self.moments(normalization, pairs, 1, &as_test)).transpose()?;
            for (trial, score) in scores.iter_mut().enumerate() {
                let [enroll, test] = [&of_enrolled, &of_test]
                    .map(|side| side.as_ref().map_or(CohortMoments::new(0.0, 1.0), |moments| moments[trial]));
                *score = normalization.apply(*score, enroll, test);
            }
        }
        ensure!(
            scores.iter().all(|score| score.is_finite()),
            "a score is not finite\n  help: check the input for enormous values"
        );
        Ok(scores)
    }

    /// For each trial, the moments of its `side`'s scores against the cohort.
    fn moments(
        &self,
        normalization: &Normalization,
        pairs: &[[u32; 2]],
        side: usize,
        score: ScorePairs<'_>,
    ) -> Result<Vec<CohortMoments>> {
        let ((rows, places), members) = (distinct(pairs, side), self.cohort.len());
        let mut moments = Vec::with_capacity(rows.len());
        for rows in rows.chunks(COHORT_SCORES_PER_ROUND.div_ceil(members)) {
            let pairs = rows.iter().flat_map(|&row| {
                (0..members as u32).map(move |member| if side == 0 { [row, member] } else { [member, row] })
            });
            moments
                .extend(score(&pairs.collect::<Vec<_>>())?.chunks(members).map(|scores| normalization.moments(scores)));
        }
        Ok(places.into_iter().map(|place| moments[place as usize]).collect())
    }

    pub(crate) fn save(&self, group: &Group) -> Result<()> {
        group.write_json("system", &self.settings)?;
        if self.settings.normalization.is_some() {
            group.save("cohort", &self.cohort)?;
        }
        self.scorer.save(group)
    }

    pub(crate) fn load(group: &Group) -> Result<Self> {
        let settings: SystemSettings = group.read_json("system")?;
        let backend = settings.backend.trainable()?;
        backend.validate().map_err(|error| group.malformed(error))?;
        let scorer = backend.load(group)?;
        let mut cohort = Stack::new(scorer.dim());
        if let Some(normalization) = &settings.normalization {
            normalization.validate().map_err(|error| group.malformed(error))?;
            cohort = group.load("cohort")?;
            group.require(cohort.len() >= 2 && cohort.dim() == scorer.dim(), "the cohort does not fit the model")?;
        }
        Ok(Self { settings, scorer, cohort })
    }
}

type ScorePairs<'a> = &'a dyn Fn(&[[u32; 2]]) -> Result<Vec<f64>>;
