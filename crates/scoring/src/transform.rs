//! The items of a recipe's `transforms` list.

use ivlab_plda_core::{EstimationError, MAX_COVARIANCE_DIM, Shrinkage};
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Error;
use crate::error::FitError;

/// One step from an embedding to what a back end sees. It is fitted on training vectors after the steps before it.
///
/// Only `Center` and `Recenter` move the origin: whitening and the projections are linear maps.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Transform {
    /// `"center"`: subtracts the training mean.
    Center,
    /// `"whiten"`: makes the training covariance I.
    Whiten,
    /// `"length-norm"`: scales each vector to length √d.
    LengthNorm,
    /// `"unit-norm"`: scales each vector to length 1.
    UnitNorm,
    /// `"wccn"` or `{ wccn = { shrinkage = .. } }`: makes the within-speaker covariance I.
    Wccn(Wccn),
    /// `{ pca = 100 }`: keeps that many directions of largest variance.
    Pca(usize),
    /// `"lda"`, `{ lda = 100 }` or `{ lda = { .. } }`: keeps the directions that best tell speakers apart.
    Lda(Lda),
    /// `"recenter"`: subtracts their own mean from the training vectors, and the in-domain mean from later vectors.
    Recenter,
    /// `"coral"`: training vectors get the in-domain mean and covariance, and later vectors pass unchanged.
    Coral,
    /// `{ matrix = .. }`: multiplies by a given matrix of outputs × inputs. One more column is an offset, as in Kaldi.
    Matrix(GivenMatrix),
}

/// A matrix that was not fitted here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "the name of a file, or a list of rows such as `[[1, 0], [0, 2]]`")]
#[non_exhaustive]
pub enum GivenMatrix {
    /// The name of a file. Whoever reads the recipe must replace it by its rows.
    Named(String),
    /// One list of values for each output.
    Rows(Vec<Vec<f64>>),
}

impl GivenMatrix {
    /// Its rows, if they suit vectors of `dim` values.
    pub(crate) fn rows_for(&self, dim: usize) -> Result<&[Vec<f64>], Error> {
        let Self::Rows(rows) = self else { return Err(Error::UnusableMatrix) };
        let cols = rows.first().map_or(0, Vec::len);
        if cols == 0 || !rows.iter().all(|row| row.len() == cols && row.iter().all(|value| value.is_finite())) {
            return Err(Error::UnusableMatrix);
        }
        if cols != dim && cols != dim + 1 {
            return Err(Error::MatrixShape { rows: rows.len(), cols, dim });
        }
        Ok(rows)
    }
}

/// The settings of within-class covariance normalisation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as `{ shrinkage = 0.1 }`")]
#[non_exhaustive]
pub struct Wccn {
    /// How far the within-speaker covariance is shrunk.
    pub shrinkage: Shrinkage,
}

/// The settings of linear discriminant analysis.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Lda {
    /// How many directions are kept; by default the most possible, `min(d, speakers − 1)`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dim: Option<usize>,
    /// How long each direction is.
    pub scaling: LdaScaling,
    /// How far the two scatters are shrunk.
    pub shrinkage: Shrinkage,
}

/// How LDA's directions are scaled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LdaScaling {
    /// So that the within-speaker covariance becomes I, as in Kaldi.
    #[default]
    Within,
    /// To unit length, as in the MSR Identity Toolbox.
    Unit,
}

impl Transform {
    /// LDA to `dim` dimensions with the default settings.
    pub fn lda(dim: usize) -> Self {
        Self::Lda(Lda::default().with_dim(dim))
    }

    /// Its name in a recipe.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Center => "center",
            Self::Whiten => "whiten",
            Self::LengthNorm => "length-norm",
            Self::UnitNorm => "unit-norm",
            Self::Wccn(_) => "wccn",
            Self::Pca(_) => "pca",
            Self::Lda(_) => "lda",
            Self::Recenter => "recenter",
            Self::Coral => "coral",
            Self::Matrix(_) => "matrix",
        }
    }

    /// Whether fitting it needs unlabelled vectors from another domain.
    pub fn needs_adaptation(&self) -> bool {
        matches!(self, Self::Recenter | Self::Coral)
    }

    /// Checks what can be known without data.
    pub fn validate(&self) -> Result<(), Error> {
        match self {
            Self::Pca(0) | Self::Lda(Lda { dim: Some(0), .. }) => Err(Error::ZeroDimensions(self.name())),
            Self::Wccn(Wccn { shrinkage: Shrinkage::Fixed { between, within } })
                if *between > 0.0 && between != within =>
            {
                Err(Error::WccnBetweenShrinkage)
            }
            Self::Wccn(Wccn { shrinkage }) | Self::Lda(Lda { shrinkage, .. }) => {
                shrinkage.validate().map_err(|reason| Error::Estimation { transform: self.name(), reason })
            }
            _ => Ok(()),
        }
    }

    fn output_dim(&self, dim: usize, speakers: usize) -> Result<usize, FitError> {
        self.validate()?;
        let needs_speakers = matches!(self, Self::Wccn(_) | Self::Lda(_));
        let needs_covariance = needs_speakers || matches!(self, Self::Whiten | Self::Coral);
        if needs_covariance && dim > MAX_COVARIANCE_DIM {
            return Err(EstimationError::Dimensions(dim).into());
        }
        if needs_speakers && speakers < 2 {
            return Err(EstimationError::TooFewSpeakers(speakers).into());
        }
        match *self {
            Self::Pca(asked) if asked > dim => Err(Error::PcaTooWide { asked, limit: dim }.into()),
            Self::Pca(asked) => Ok(asked),
            Self::Lda(ref lda) => Ok(lda.dim_for(dim, speakers)?),
            Self::Matrix(ref matrix) => Ok(matrix.rows_for(dim)?.len()),
            _ => Ok(dim),
        }
    }
}

impl Wccn {
    /// The same settings with this shrinkage.
    pub fn with_shrinkage(mut self, shrinkage: Shrinkage) -> Self {
        self.shrinkage = shrinkage;
        self
    }
}

impl Lda {
    /// The same settings with this number of directions.
    pub fn with_dim(self, dim: usize) -> Self {
        Self { dim: Some(dim), ..self }
    }

    /// The same settings with this scaling.
    pub fn with_scaling(self, scaling: LdaScaling) -> Self {
        Self { scaling, ..self }
    }

    /// The same settings with this shrinkage.
    pub fn with_shrinkage(self, shrinkage: Shrinkage) -> Self {
        Self { shrinkage, ..self }
    }

    pub(crate) fn dim_for(&self, dim: usize, speakers: usize) -> Result<usize, Error> {
        let limit = dim.min(speakers - 1);
        let asked = self.dim.unwrap_or(limit);
        if asked > limit {
            return Err(Error::LdaTooWide { asked, limit, dim, speakers });
        }
        Ok(asked)
    }
}

/// The length of the vectors that `transforms` make from vectors of `dim` values, or the first setting that is
/// impossible with that many training speakers.
pub fn check_transforms(transforms: &[Transform], dim: usize, speakers: usize) -> Result<usize, Error> {
    let mut dim = dim;
    for transform in transforms {
        dim = transform.output_dim(dim, speakers).map_err(|error| error.named(transform.name()))?;
    }
    Ok(dim)
}

impl Serialize for Transform {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Wccn(settings) => serializer.collect_map([(self.name(), settings)]),
            Self::Pca(dim) => serializer.collect_map([(self.name(), dim)]),
            Self::Lda(settings) => serializer.collect_map([(self.name(), settings)]),
            Self::Matrix(matrix) => serializer.collect_map([(self.name(), matrix)]),
            _ => serializer.serialize_str(self.name()),
        }
    }
}

// Written out because an untagged enum would hide which name or key was mistyped.
impl<'de> Deserialize<'de> for Transform {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TransformVisitor)
    }
}

#[derive(Deserialize)]
#[serde(variant_identifier, rename_all = "kebab-case")]
enum Name {
    #[serde(alias = "centre")]
    Center,
    Whiten,
    LengthNorm,
    UnitNorm,
    Wccn,
    Pca,
    Lda,
    #[serde(alias = "recentre")]
    Recenter,
    Coral,
    Matrix,
}

struct TransformVisitor;

impl<'de> Visitor<'de> for TransformVisitor {
    type Value = Transform;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a transform, such as \"center\" or `{ lda = 100 }`")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Transform, E> {
        Ok(match Name::deserialize(StrDeserializer::<E>::new(name))? {
            Name::Center => Transform::Center,
            Name::Whiten => Transform::Whiten,
            Name::LengthNorm => Transform::LengthNorm,
            Name::UnitNorm => Transform::UnitNorm,
            Name::Wccn => Transform::Wccn(Wccn::default()),
            Name::Pca => return Err(E::custom("`pca` needs a number of dimensions, as in `{ pca = 100 }`")),
            Name::Lda => Transform::Lda(Lda::default()),
            Name::Recenter => Transform::Recenter,
            Name::Coral => Transform::Coral,
            Name::Matrix => return Err(E::custom("`matrix` needs a file, as in `{ matrix = \"lda.npy\" }`")),
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Transform, A::Error> {
        let transform = match table.next_key()? {
            Some(Name::Wccn) => Transform::Wccn(table.next_value()?),
            Some(Name::Pca) => Transform::Pca(table.next_value()?),
            Some(Name::Lda) => table.next_value_seed(LdaVisitor)?,
            Some(Name::Matrix) => Transform::Matrix(table.next_value()?),
            Some(_) => {
                return Err(de::Error::custom("this transform has no settings: write its name alone, in quotes"));
            }
            None => return Err(de::Error::invalid_length(0, &self)),
        };
        match table.next_key::<IgnoredAny>()? {
            Some(_) => Err(de::Error::custom(
                "a table names one transform, with its settings inside, as in `{ lda = { dim = 100, shrinkage = 0.1 } }`",
            )),
            None => Ok(transform),
        }
    }
}

/// Reads what follows `lda =`.
struct LdaVisitor;

impl<'de> de::DeserializeSeed<'de> for LdaVisitor {
    type Value = Transform;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Transform, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for LdaVisitor {
    type Value = Transform;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a number of dimensions, or a table such as `{ dim = 100, shrinkage = 0.1 }`")
    }

    fn visit_i64<E: de::Error>(self, dim: i64) -> Result<Transform, E> {
        usize::try_from(dim).map(Transform::lda).map_err(|_| E::invalid_value(de::Unexpected::Signed(dim), &self))
    }

    fn visit_u64<E: de::Error>(self, dim: u64) -> Result<Transform, E> {
        usize::try_from(dim).map(Transform::lda).map_err(|_| E::invalid_value(de::Unexpected::Unsigned(dim), &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Transform, A::Error> {
        Lda::deserialize(MapAccessDeserializer::new(table)).map(Transform::Lda)
    }
}
