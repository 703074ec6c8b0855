//! Embedders: what turns a recording's frames into its embedding.
//!
//! A new kind is a module and a line in `registry!` below. It is then a value of a recipe's `embedding`, and has its
//! place in the cache and in `model.h5`.

mod embedder;
mod identity;
mod ivector;
mod method;
mod ppca;
mod supervector;

use std::any::Any;

use anyhow::{Result, anyhow};
pub use embedder::{Embedder, Speech, batch_of, embed};
pub use identity::IdentityEmbedder;
use identity::IdentitySettings;
pub use ivector::IvectorEmbedder;
use ivector::IvectorSettings;
use ivlab_artifact::Group;
use ivlab_gmm::Ubm;
use method::Method;
pub use method::{EmbedderOptions, TrainedModel, TrainedModels};
pub use ppca::PpcaEmbedder;
use ppca::PpcaSettings;
use serde::{Deserialize, Serialize};
pub use supervector::SupervectorEmbedder;
use supervector::SupervectorSettings;

macro_rules! registry {
    ($($(#[$attribute:meta])* $name:literal => $variant:ident($settings:ty),)*) => {
        /// A kind of embedder.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum EmbedderKind {
            $(#[doc = $name] $(#[$attribute])* #[serde(rename = $name)] $variant,)*
        }

        impl EmbedderKind {
            /// The models that must be trained first, in the order of training.
            pub fn needs(self) -> &'static [TrainedModel] {
                match self { $(Self::$variant => <$settings>::NEEDS,)* }
            }

            /// Whether its embeddings can have an uncertainty.
            pub fn has_uncertainty(self) -> bool {
                match self { $(Self::$variant => <$settings>::HAS_UNCERTAINTY,)* }
            }

            /// The length of its embeddings.
            pub fn dim(self, options: &EmbedderOptions<'_>) -> usize {
                match self { $(Self::$variant => <$settings>::dim(options),)* }
            }

            /// Those of the options that matter to it.
            pub fn settings(self, options: &EmbedderOptions<'_>) -> EmbedderSettings {
                match self { $(Self::$variant => EmbedderSettings::$variant(Method::from_options(options)),)* }
            }
        }

        /// A kind of embedder with its settings. With its trained models, that is the whole embedder.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "embedder")]
        pub enum EmbedderSettings {
            $(#[doc = $name] #[serde(rename = $name)] $variant($settings),)*
        }

        impl EmbedderSettings {
            /// Makes the embedder give each embedding's uncertainty, if its kind has one.
            pub fn ask_for_uncertainty(&mut self) {
                match self { $(Self::$variant(settings) => settings.ask_for_uncertainty(),)* }
            }

            /// The embedder, for frames of `frame_dim` values.
            pub fn build(&self, frame_dim: usize, models: &dyn TrainedModels) -> Result<Box<dyn Embedder>> {
                match self { $(Self::$variant(settings) => Ok(Box::new(settings.build(frame_dim, models)?)),)* }
            }

            /// Writes an embedder's models into `group`.
            pub(crate) fn save(embedder: &dyn Any, group: &Group) -> Result<()> {
                $(if let Some(embedder) = embedder.downcast_ref() {
                    return <$settings>::save(embedder, group);
                })*
                Err(not_registered())
            }

            pub(crate) fn describe(embedder: &dyn Any) -> Result<EmbedderDescription> {
                $(if let Some(embedder) = embedder.downcast_ref() {
                    let settings = Self::$variant(<$settings>::of(embedder));
                    let components = <$settings>::ubm(embedder).map_or(0, Ubm::components);
                    return Ok(EmbedderDescription { kind: EmbedderKind::$variant, settings, components });
                })*
                Err(not_registered())
            }
        }
    };
}

/// A trained embedder, without its models.
#[derive(Clone, Debug)]
pub struct EmbedderDescription {
    /// Its kind.
    pub kind: EmbedderKind,
    /// The settings that build it from its models.
    pub settings: EmbedderSettings,
    /// The size of its UBM, or 0.
    pub components: usize,
}

fn not_registered() -> anyhow::Error {
    anyhow!(
        "this embedder is not one of ivlab's, so a file cannot hold it\n  help: add it to the registry of embedders"
    )
}

registry! {
    "ivector" => Ivector(IvectorSettings),
    "supervector" => Supervector(SupervectorSettings),
    "ppca" => Ppca(PpcaSettings),
    // A recipe does not ask for this one: it follows from the input or from the back end.
    #[serde(skip_deserializing)] "identity" => Identity(IdentitySettings),
}
