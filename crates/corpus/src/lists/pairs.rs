//! The one reader behind trial lists, score lists and `utt2spk`.
//!
//! Blocks are parsed in parallel against the ids seen so far. New ids are then numbered in the order of the file, so
//! the result does not depend on the threads.

use std::borrow::Cow;
use std::path::Path;

use rayon::prelude::*;

use super::cells::is_plain;
use super::id_table::{ABSENT, IdTable};
use super::layout::{Kind, Layout};
use super::text::{Block, Blocks, LineNumbers, composed};
use crate::{Error, Result};

const BLOCKS_AT_ONCE: usize = 16;
const MOST_ROWS: usize = 1_000_000_000;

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
    let mut ids = [IdTable::default(), IdTable::default()];
    let (mut pairs, mut values, mut lines) = (Vec::new(), Vec::new(), LineNumbers::default());
    let mut batch = vec![first];
    while !batch.is_empty() {
        let (next_batch, parts) = rayon::join(
            || blocks.by_ref().take(BLOCKS_AT_ONCE).collect::<Result<_>>(),
            || batch.par_iter().map(|block| parser.parse_block(block, &ids)).collect::<Vec<_>>(),
        );
        for part in parts {
            let mut part = part?;
            for (row, column, id) in part.new_ids {
                part.pairs[row][column] = ids[column].insert(&id);
            }
            lines.append(pairs.len(), &part.lines);
            pairs.append(&mut part.pairs);
            values.append(&mut part.values);
        }
        if pairs.len() > MOST_ROWS {
            return Err(Error::new("a list has more than the limit of a billion rows").in_file(path).help("split it"));
        }
        batch = next_batch?;
    }
    if pairs.is_empty() {
        return Err(empty());
    }
    Ok(PairList { ids: ids.map(IdTable::into_ids), pairs, values, lines })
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
    fn parse_block<'a>(&self, block: &'a Block, known: &[IdTable; 2]) -> Result<Part<'a, V>> {
        let layout = &self.layout;
        let mut part = Part { pairs: vec![], values: vec![], lines: LineNumbers::default(), new_ids: vec![] };
        let plain = is_plain(&block.text);
        let mut cells = Vec::new();
        let mut ids = [Vec::with_capacity(block.line_count), Vec::with_capacity(block.line_count)];
        for (line, text) in block.lines().filter(|&(line, text)| !layout.skips(line, text)) {
            layout.separator.split(text, plain, &mut cells);
            if let Some(fault) = layout.fault(&cells) {
                return Err(Error::new(fault).at(self.path, line, text).help(self.kind.advice()));
            }
            if let Some(column) = layout.value {
                part.values.push((self.parse)(cells[column], layout).map_err(|error| error.at(self.path, line, text))?);
            }
            let row = ids[0].len();
            part.lines.push(row, line);
            for (ids, column) in ids.iter_mut().zip(layout.ids) {
                ids.push(if plain { Cow::Borrowed(cells[column]) } else { composed(cells[column]) });
            }
            if layout.side.and_then(|column| cells.get(column)).is_some_and(|side| side.eq_ignore_ascii_case("b")) {
                ids[1][row].to_mut().push_str("_b");
            }
        }
        let numbers = [0, 1].map(|column| known[column].find_all(&ids[column]));
        part.pairs = numbers[0].iter().zip(&numbers[1]).map(|(&first, &second)| [first, second]).collect();
        for (column, ids) in ids.into_iter().enumerate() {
            let new = ids.into_iter().enumerate().filter(|(row, _)| numbers[column][*row] == ABSENT);
            part.new_ids.extend(new.map(|(row, id)| (row, column, id)));
        }
        Ok(part)
    }
}
