//! Whether an input lies within what a model has seen.

use anyhow::Result;

use super::{Member, Model, Voiceprint, distinct};
use crate::limits::{Ranges, Warning, WarningKind};
use crate::measures::Measure;

impl Model {
    /// Whether it holds the range of its training recordings. An imported model, or one of format 1, does not. Such a
    /// model gives no warnings, because it cannot tell.
    pub fn knows_its_limits(&self) -> bool {
        self.members.iter().all(|member| member.system.limits().is_some())
    }

    /// The ways in which a recording lies outside those that the model was calibrated on or, if it is not calibrated,
    /// trained on. With any of them, its scores are not reliable.
    pub fn warnings(&self, voiceprint: &Voiceprint) -> Result<Vec<Warning>> {
        self.check(voiceprint)?;
        let embedding_for = |member: &Member| &voiceprint.embeddings[member.front_end];
        let mut warnings = Vec::new();
        for &measure in Measure::ALL {
            let mut ranges = self.ranges();
            warnings.extend(ranges.find_map(|(member, ranges)| ranges.check(measure, &embedding_for(member).measures)));
        }
        // A moment of speech may be one steady vowel.
        if warnings.iter().any(|warning| warning.kind() == WarningKind::Short) {
            warnings.retain(|warning| warning.kind() != WarningKind::NotSpeech);
        }
        // The other measures of a steady sound mean nothing.
        if let Some(not_speech) = warnings.iter().find(|warning| warning.kind() == WarningKind::NotSpeech) {
            return Ok(vec![not_speech.clone()]);
        }

        // A member may be trained for one condition only, so it is enough that one finds the embedding usual.
        let on_vectors = self.members.iter().filter(|member| member.system.scorer().transforms().is_some());
        let from_all: Option<Vec<Warning>> =
            on_vectors.map(|member| member.system.limits()?.check_embedding(embedding_for(member))).collect();
        warnings.extend(from_all.into_iter().flatten().next());
        Ok(warnings)
    }

    /// The warning for a speaker who has many more recordings than the model has seen. A repeated one counts once.
    pub fn enrollment_warning(&self, enrollment: &[Voiceprint]) -> Option<Warning> {
        let recordings = distinct(enrollment).len();
        self.ranges().find_map(|(_, ranges)| ranges.check_enrollment(recordings))
    }

    /// The warning for two sides that no condition of a recalibration has paired, in either order.
    pub fn pair_warning(&self, enrollment: &[Voiceprint], test: &Voiceprint) -> Option<Warning> {
        enrollment.iter().chain([test]).try_for_each(|voiceprint| self.check(voiceprint)).ok()?;
        let conditions = &self.calibrator.as_ref()?.sides;
        let is_within =
            |ranges: &Ranges, one: &Voiceprint| ranges.contains(&one.embeddings[self.members[0].front_end].measures);
        let fits = |of_enrollment: &Ranges, of_test: &Ranges| {
            enrollment.iter().all(|one| is_within(of_enrollment, one)) && is_within(of_test, test)
        };
        let is_covered = conditions.iter().any(|[first, second]| fits(first, second) || fits(second, first));
        (!conditions.is_empty() && !is_covered).then(Warning::of_pair)
    }

    /// The measures that the calibration follows, and that are not known of this recording.
    pub fn unknown_measures(&self, voiceprint: &Voiceprint) -> Vec<Measure> {
        let Some(calibrator) = self.calibrator.as_ref().filter(|_| self.check(voiceprint).is_ok()) else {
            return Vec::new();
        };
        let measures = voiceprint.embeddings[self.members[0].front_end].measures;
        let was_known = |measure: Measure| calibrator.ranges(0).is_some_and(|ranges| ranges.has(measure));
        let followed = calibrator.quality().measures.iter().copied();
        followed.filter(|&measure| was_known(measure) && measures.get(measure).is_none()).collect()
    }

    /// A likelihood ratio is supported by the calibration trials, so their ranges come before those of training.
    fn ranges(&self) -> impl Iterator<Item = (&Member, &Ranges)> {
        self.members.iter().enumerate().filter_map(|(number, member)| {
            let of_calibration = self.calibrator.as_ref().and_then(|calibrator| calibrator.ranges(number));
            let of_training = member.system.limits().map(|limits| &limits.ranges);
            Some((member, of_calibration.or(of_training)?))
        })
    }
}
