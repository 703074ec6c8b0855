//! A number in a simulation's settings, and other random draws.

use std::fmt;
use std::ops::RangeInclusive;

use ivlab_math::random::Stream;
use rand::RngExt;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::{InvalidSimulation, Validity};

/// A fixed number, or a range from which each recording draws one uniformly.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(super) enum Amount {
    Fixed(f64),
    Range { min: f64, max: f64 },
}

impl Amount {
    pub(super) fn min(self) -> f64 {
        match self {
            Self::Fixed(min) | Self::Range { min, .. } => min,
        }
    }

    pub(super) fn max(self) -> f64 {
        match self {
            Self::Fixed(max) | Self::Range { max, .. } => max,
        }
    }

    /// A fixed number uses up a draw too, so that later draws are the same as with a range.
    pub(super) fn draw(self, random: &mut Stream) -> f64 {
        uniform(random, self.min(), self.max())
    }

    /// Refuses an amount that can lie outside `limits`. `what` names the quantity, such as "seconds".
    pub(super) fn check(self, key: &str, limits: RangeInclusive<f64>, what: &str) -> Validity {
        if !(limits.contains(&self.min()) && limits.contains(&self.max())) {
            let remedy = format!("give {what} from {} to {}", limits.start(), limits.end());
            return Err(InvalidSimulation::new(key, format!("is {self}"), remedy));
        }
        if self.min() > self.max() {
            return Err(InvalidSimulation::new(key, format!("is {self}"), "give the smaller number as `min`"));
        }
        Ok(())
    }
}

pub(super) fn uniform(random: &mut Stream, min: f64, max: f64) -> f64 {
    min + (max - min) * random.random::<f64>()
}

/// A draw that is as likely to fall in one octave as in another.
pub(super) fn log_uniform(random: &mut Stream, min: f64, max: f64) -> f64 {
    uniform(random, min.ln(), max.ln()).exp()
}

/// An index below `count`, which is not 0. It uses up one draw, whatever the count.
pub(super) fn index_below(random: &mut Stream, count: usize) -> usize {
    (uniform(random, 0.0, count as f64) as usize).min(count - 1)
}

impl fmt::Display for Amount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(value) => write!(formatter, "{value}"),
            Self::Range { min, max } => write!(formatter, "{{ min = {min}, max = {max} }}"),
        }
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumberOrRange)
    }
}

struct NumberOrRange;

impl<'de> Visitor<'de> for NumberOrRange {
    type Value = Amount;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a number, or a range such as { min = 5, max = 20 }")
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Amount, E> {
        Ok(Amount::Fixed(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Amount, E> {
        Ok(Amount::Fixed(value as f64))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Amount, E> {
        Ok(Amount::Fixed(value as f64))
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Amount, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Ends {
            min: f64,
            max: f64,
        }
        let Ends { min, max } = Ends::deserialize(MapAccessDeserializer::new(table))?;
        Ok(Amount::Range { min, max })
    }
}
