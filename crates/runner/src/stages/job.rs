//! What a running stage can reach.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{Scope, ScopedJoinHandle};

use anyhow::Result;
use ivlab_artifact::internal::Opener;
use ivlab_artifact::{Kind, Reader, Store, Writer};
use ivlab_math::parallel::ordered_fold;

use super::Task;
use crate::cache::{Cache, Output, Payloads, Repairs, part_name};

/// The layout version of every file in the cache.
const FORMAT_VERSION: u32 = 1;

pub(super) fn kind_of(output: &Output) -> Kind {
    let stage = Task::NAMES.iter().find(|&&name| name == output.stage()).unwrap_or(&"unknown");
    Kind::new(stage, FORMAT_VERSION)
}

/// The cache and the lists, from which any stage's inputs can be read.
pub(crate) struct Workspace {
    pub cache: Cache,
    pub payloads: Payloads,
    /// Is told of every damaged file that is met here.
    pub repairs: Arc<Repairs>,
    opener: Opener,
}

impl Workspace {
    pub(crate) fn new(cache: Cache) -> Self {
        Self::with_repairs(cache, Arc::default())
    }

    pub(crate) fn with_repairs(cache: Cache, repairs: Arc<Repairs>) -> Self {
        let payloads = Payloads::new(&cache, repairs.clone());
        let to_tell = repairs.clone();
        let opener = Opener::new(move |file| to_tell.request(file));
        Self { cache, payloads, repairs, opener }
    }

    pub(crate) fn open(&self, output: &Output, part: usize) -> Result<Reader> {
        let name = part_name(part);
        self.open_file(output, &name).inspect_err(|_| {
            // The stage was finished, so another run has found this part damaged, and has removed it.
            let path = self.cache.folder(output).join(&name);
            if path.try_exists().is_ok_and(|exists| !exists) {
                self.repairs.request(&path);
            }
        })
    }

    pub(super) fn open_file(&self, output: &Output, name: &str) -> Result<Reader> {
        Ok(self.opener.open(&self.cache.folder(output).join(name), kind_of(output))?)
    }

    /// The result of a stage that trains one model.
    pub(crate) fn model<T: Store>(&self, output: &Output) -> Result<T> {
        Ok(self.open(output, 0)?.load("model")?)
    }

    /// A finished stage's objective at each EM iteration; empty if it has none.
    pub(crate) fn objectives(&self, output: &Output) -> Vec<f64> {
        self.open(output, 0).ok().and_then(|file| file.read_vector("objectives").ok()).unwrap_or_default()
    }
}

/// One task at work.
pub(crate) struct Job<'a> {
    pub workspace: &'a Workspace,
    pub task: &'a Task,
    pub output: &'a Output,
    /// How many blocks may be in memory at once. It changes no result.
    pub resident: usize,
    /// Is told each further fraction of one pass over the data.
    pub advance: &'a (dyn Fn(f64) + Sync),
    /// Fails once the run is interrupted.
    pub go_on: &'a (dyn Fn() -> Result<()> + Sync),
}

impl Deref for Job<'_> {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        self.workspace
    }
}

impl Job<'_> {
    pub(super) fn folder(&self) -> PathBuf {
        self.cache.folder(self.output)
    }

    pub(super) fn create_part(&self, part: usize) -> Result<Writer> {
        self.create_file(&part_name(part))
    }

    pub(super) fn create_file(&self, name: &str) -> Result<Writer> {
        (self.go_on)()?;
        let writer = Writer::create(&self.folder().join(name), kind_of(self.output))?;
        writer.write_json("settings", self.task)?;
        let inputs: Vec<&String> = self.task.inputs().into_iter().map(|input| &input.artifact).collect();
        writer.write_json("inputs", &inputs)?;
        writer.write_number("revision", self.task.revision())?;
        Ok(writer.unless_present())
    }

    /// Streams the blocks of some of `all_groups` through `read` (one thread at a time) and `compute` (in parallel).
    /// `collect` gets each group's number with its results in order, and then with its end.
    pub(super) fn stream<B: Send, I, T: Send>(
        &self,
        groups: impl Iterator<Item = (usize, Vec<B>)> + Send,
        all_groups: usize,
        mut read: impl FnMut(B) -> Result<I> + Send,
        compute: impl Fn(I) -> Result<T> + Sync,
        mut collect: impl FnMut(usize, Streamed<T>) -> Result<()> + Send,
    ) -> Result<()> {
        let items = groups.flat_map(|(group, blocks)| {
            let progress = 1.0 / ((blocks.len() + 1) * all_groups) as f64;
            let items = blocks.into_iter().map(Streamed::Block).chain([Streamed::EndOfGroup]);
            items.map(move |item| (group, progress, item))
        });
        ordered_fold(
            items.map(|(group, progress, item)| Ok((group, progress, item.try_map(&mut read)?))),
            self.resident,
            |(group, progress, item)| Ok((group, progress, item.try_map(&compute)?)),
            |(group, progress, item)| {
                collect(group, item)?;
                (self.advance)(progress);
                (self.go_on)()
            },
        )
    }

    /// [`Job::stream`] into one file for each group.
    pub(super) fn stream_to_parts<B: Send, I, P: PartWriter>(
        &self,
        groups: impl Iterator<Item = (usize, Vec<B>)> + Send,
        read: impl FnMut(B) -> Result<I> + Send,
        compute: impl Fn(I) -> Result<P::Block> + Sync,
        start: impl Fn(&Writer) -> Result<P> + Sync,
    ) -> Result<()> {
        std::thread::scope(|scope| {
            let mut open: Option<(P, Writer)> = None;
            let mut finishing = Background::default();
            self.stream(groups, self.output.parts, read, compute, |group, item| {
                let (mut part, file) = match open.take() {
                    Some(open) => open,
                    None => {
                        let file = self.create_part(group)?;
                        (start(&file)?, file)
                    }
                };
                match item {
                    Streamed::Block(block) => {
                        part.append(block)?;
                        open = Some((part, file));
                    }
                    Streamed::EndOfGroup => {
                        part.finish(&file)?;
                        finishing.start(scope, || Ok(file.finish()?))?;
                    }
                }
                Ok(())
            })?;
            finishing.wait()
        })
    }
}

/// One item of a stream over groups of recordings.
pub(super) enum Streamed<T> {
    Block(T),
    EndOfGroup,
}

impl<T> Streamed<T> {
    fn try_map<U>(self, change: impl FnOnce(T) -> Result<U>) -> Result<Streamed<U>> {
        match self {
            Self::Block(block) => Ok(Streamed::Block(change(block)?)),
            Self::EndOfGroup => Ok(Streamed::EndOfGroup),
        }
    }
}

/// Writing that waits for the disk on a thread of its own, so that no worker has to.
#[derive(Default)]
pub(super) struct Background<'scope>(Option<ScopedJoinHandle<'scope, Result<()>>>);

impl<'scope> Background<'scope> {
    /// Starts `work` once the work before it has succeeded.
    pub(super) fn start(
        &mut self,
        scope: &'scope Scope<'scope, '_>,
        work: impl FnOnce() -> Result<()> + Send + 'scope,
    ) -> Result<()> {
        self.wait()?;
        self.0 = Some(scope.spawn(work));
        Ok(())
    }

    pub(super) fn wait(&mut self) -> Result<()> {
        let Some(thread) = self.0.take() else { return Ok(()) };
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// Fills one group's file a block at a time.
pub(super) trait PartWriter: Send {
    type Block: Send;

    fn append(&mut self, block: Self::Block) -> Result<()>;

    fn finish(self, file: &Writer) -> Result<()>;
}
