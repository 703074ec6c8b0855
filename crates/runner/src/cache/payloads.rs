//! Long lists that tasks name by digest: utterances, labels and trials.
//!
//! A task thus stays a few lines of JSON. The lists live in memory, and reach cluster jobs as files.

use std::any::Any;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Cache, digest};
use crate::files;

/// The name of a `T` in [`Payloads`].
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Payload<T> {
    digest: String,
    #[serde(skip)]
    kind: PhantomData<fn() -> T>,
}

impl<T> Clone for Payload<T> {
    fn clone(&self) -> Self {
        Self { digest: self.digest.clone(), kind: PhantomData }
    }
}

impl<T> PartialEq for Payload<T> {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

trait Held: Any + Send + Sync {
    fn write_json(&self, out: &mut dyn std::io::Write) -> std::io::Result<()>;
}

impl<T: Serialize + Any + Send + Sync> Held for T {
    fn write_json(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        Ok(serde_json::to_writer(out, self)?)
    }
}

pub(crate) struct Payloads {
    folder: PathBuf,
    held: Mutex<HashMap<String, Arc<dyn Held>>>,
}

impl Payloads {
    pub(crate) fn new(cache: &Cache) -> Self {
        Self { folder: cache.root.join("lists"), held: Mutex::default() }
    }

    fn held(&self) -> std::sync::MutexGuard<'_, HashMap<String, Arc<dyn Held>>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps a value under the digest of all of it.
    pub(crate) fn add<T: Serialize + Send + Sync + 'static>(&self, value: T) -> Payload<T> {
        self.add_as(digest(&value), Arc::new(value))
    }

    /// Keeps a value under a digest of just those parts of it that affect results.
    pub(crate) fn add_as<T: Serialize + Send + Sync + 'static>(&self, digest: String, value: Arc<T>) -> Payload<T> {
        self.held().entry(digest.clone()).or_insert(value);
        Payload { digest, kind: PhantomData }
    }

    pub(crate) fn get<T: Serialize + DeserializeOwned + Send + Sync + 'static>(
        &self,
        payload: &Payload<T>,
    ) -> Result<Arc<T>> {
        if !self.held().contains_key(&payload.digest) {
            self.add_as::<T>(payload.digest.clone(), Arc::new(files::read_json(&self.path(&payload.digest))?));
        }
        let value: Arc<dyn Any + Send + Sync> = self.held()[&payload.digest].clone();
        value.downcast().ok().context("two lists of different kinds have one digest")
    }

    /// Writes every list where cluster jobs will look for it.
    pub(crate) fn publish(&self) -> Result<()> {
        self.held().iter().try_for_each(|(digest, value)| {
            files::write_whole(&self.path(digest), |out| value.as_ref().write_json(out))
        })
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.folder.join(format!("{digest}.json"))
    }
}
