//! The one reader behind trial lists, score lists and `utt2spk`.
//!
//! Blocks are parsed in parallel against the ids seen so far. New ids are then numbered in the order of the file, so
//! the result does not depend on the threads.

use std::borrow::Cow;
use std::path::Path;

use indexmap::IndexSet;
use rayon::prelude::*;

use super::cells::is_plain;
use super::layout::{Kind, Layout};
use super::text::{Block, Blocks, LineNumbers, composed};
use crate::{Error, Result};

const BLOCKS_AT_ONCE: usize = 8;
const MOST_ROWS: usize = 1_000_000_000;

type Ids = IndexSet<String, foldhash::fast::RandomState>;

/// Rows of two ids and perhaps a value.
pub(super) struct PairList<V> {
    /// The distinct ids of each column, in order of appearance.
    pub(super) ids: [Vec<String>; 2],
    pub(super) pairs: Vec<[u32; 2]>,
    /// Empty if the list has no such column.
    pub(super) values: Vec<V>,
    pub(super) lines: LineNumbers,
}

/// Reads a list that has at least one row. `parse` turns a cell into a value, or says what is wrong with it.
pub(super) fn read<V: Send>(
    path: &Path,
    kind: Kind,
    parse: impl Fn(&str, &Layout) -> Result<V> + Sync,
) -> Result<PairList<V>> {
    let empty = || Error::new("a list has no entries").in_file(path).help("check that it was written in full");
    let mut blocks = Blocks::open(path)?;
    let (layout, first) = loop {
        let block = blocks.next().ok_or_else(empty)??;
        if let Some(layout) = Layout::infer(kind, path, &block)? {
            break (layout, block);
        }
    };
    let parser = Parser { path, kind, layout, parse };
    let mut ids = [Ids::default(), Ids::default()];
    let (mut pairs, mut values, mut lines) = (Vec::new(), Vec::new(), LineNumbers::default());
    let mut batch = vec![first];
    while !batch.is_empty() {
        let parts: Vec<_> = batch.par_iter().map(|block| parser.parse_block(block, &ids)).collect();
        for part in parts {
            let mut part = part?;
            for (row, column, id) in part.new_ids {
                let index = ids[column].get_index_of(&*id).unwrap_or_else(|| ids[column].insert_full(id.into()).0);
                part.pairs[row][column] = index as u32;
            }
            lines.append(pairs.len(), &part.lines);
            pairs.append(&mut part.pairs);
            values.append(&mut part.values);
        }
        if pairs.len() > MOST_ROWS {
            return Err(Error::new("a list has more than the limit of a billion rows").in_file(path).help("split it"));
        }
        batch = blocks.by_ref().take(BLOCKS_AT_ONCE).collect::<Result<_>>()?;
    }
    if pairs.is_empty() {
        return Err(empty());
    }
    Ok(PairList { ids: ids.map(|ids| ids.into_iter().collect()), pairs, values, lines })
}

/// The rows of one block.
struct Part<'a, V> {
    pairs: Vec<[u32; 2]>,
    values: Vec<V>,
    lines: LineNumbers,
    /// (row, column, id) for the places in `pairs` that are still to be filled.
    new_ids: Vec<(usize, usize, Cow<'a, str>)>,
}

struct Parser<'a, F> {
    path: &'a Path,
    kind: Kind,
    layout: Layout,
    parse: F,
}

impl<V, F: Fn(&str, &Layout) -> Result<V>> Parser<'_, F> {
    fn parse_block<'a>(&self, block: &'a Block, known: &[Ids; 2]) -> Result<Part<'a, V>> {
        let layout = &self.layout;
        let mut part = Part { pairs: vec![], values: vec![], lines: LineNumbers::default(), new_ids: vec![] };
        let plain = is_plain(&block.text);
        let mut cells = Vec::new();
        // Lists are often sorted, and then one column repeats the row above.
        let mut above = [(Cow::Borrowed(""), None), (Cow::Borrowed(""), None)];
        for (line, text) in block.lines().filter(|&(line, text)| !layout.skips(line, text)) {
            layout.separator.split(text, plain, &mut cells);
            if let Some(fault) = layout.fault(&cells) {
                return Err(Error::new(fault).at(self.path, line, text).help(self.kind.advice()));
            }
            if let Some(column) = layout.value {
                part.values.push((self.parse)(cells[column], layout).map_err(|error| error.at(self.path, line, text))?);
            }
            let row = part.pairs.len();
            let mut pair = [0; 2];
            for column in 0..2 {
                let cell = cells[layout.ids[column]];
                let mut id = if plain { Cow::Borrowed(cell) } else { composed(cell) };
                if column == 1 && layout.side.and_then(|side| cells.get(side)).is_some_and(|&s| s == "b" || s == "B") {
                    id.to_mut().push_str("_b");
                }
                if id != above[column].0 {
                    let index = known[column].get_index_of(&*id);
                    above[column] = (id, index);
                }
                match &above[column] {
                    (_, Some(index)) => pair[column] = *index as u32,
                    (id, None) => part.new_ids.push((row, column, id.clone())),
                }
            }
            part.lines.push(row, line);
            part.pairs.push(pair);
        }
        Ok(part)
    }
}
