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
use super::tidy::TidyBlock;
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
            let [firsts, seconds] = [0, 1].map(|column| part.columns[column].number_new_ids(&mut ids[column]));
            lines.append(pairs.len(), &part.lines);
            pairs.extend(part.runs.iter().map(|&[first, second]| [firsts[first as usize], seconds[second as usize]]));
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
    columns: [Column<'a>; 2],
    /// Each row's place in the two columns.
    runs: Vec<[u32; 2]>,
    values: Vec<V>,
    lines: LineNumbers,
}

/// One entry for each run of equal ids, since a list is often sorted by one column.
#[derive(Default)]
struct Column<'a> {
    ids: Vec<Cow<'a, str>>,
    numbers: Vec<u32>,
    /// The entries whose numbers are still to be found.
    unknown: Vec<(usize, Cow<'a, str>)>,
}

impl<'a> Column<'a> {
    /// Returns the run that the next row is in.
    #[inline]
    fn push(&mut self, id: Cow<'a, str>) -> u32 {
        if self.ids.last() != Some(&id) {
            self.ids.push(id);
        }
        self.ids.len() as u32 - 1
    }

    fn look_up(&mut self, known: &IdTable) {
        self.numbers = known.find_all(&self.ids);
        let entries = std::mem::take(&mut self.ids).into_iter().enumerate();
        self.unknown.extend(entries.filter(|(run, _)| self.numbers[*run] == ABSENT));
    }

    /// Returns every run's number.
    fn number_new_ids(&mut self, known: &mut IdTable) -> Vec<u32> {
        self.unknown.iter().for_each(|(run, id)| self.numbers[*run] = known.insert(id));
        std::mem::take(&mut self.numbers)
    }
}

struct Parser<'a, F> {
    path: &'a Path,
    kind: Kind,
    layout: Layout,
    parse: F,
}

impl<V, F: Fn(&str, &Layout) -> Result<V>> Parser<'_, F> {
    fn parse_block<'a>(&self, block: &'a Block, known: &[IdTable; 2]) -> Result<Part<'a, V>> {
        let (layout, rows, mut cells) = (&self.layout, block.line_count, Vec::new());
        let mut part = Part {
            columns: [(); 2].map(|()| Column { ids: Vec::with_capacity(rows), ..Column::default() }),
            runs: Vec::with_capacity(rows),
            values: Vec::with_capacity(rows),
            lines: LineNumbers::default(),
        };
        if let Some(tidy) = TidyBlock::new(block, layout.separator, layout.width) {
            for (index, line) in (0..rows).zip(block.first_line..) {
                let text = tidy.line(index, &mut cells);
                if !layout.skips(line, text) {
                    self.add_row(&mut part, line, &cells, true).map_err(|error| error.at(self.path, line, text))?;
                }
            }
        } else {
            let plain = is_plain(&block.text);
            for (line, text) in block.lines().filter(|&(line, text)| !layout.skips(line, text)) {
                layout.separator.split(text, plain, &mut cells);
                if let Some(fault) = layout.fault(&cells) {
                    return Err(Error::new(fault).at(self.path, line, text).help(self.kind.advice()));
                }
                self.add_row(&mut part, line, &cells, plain).map_err(|error| error.at(self.path, line, text))?;
            }
        }
        part.columns.iter_mut().zip(known).for_each(|(column, known)| column.look_up(known));
        Ok(part)
    }

    #[inline(always)]
    fn add_row<'a>(&self, part: &mut Part<'a, V>, line: usize, cells: &[&'a str], plain: bool) -> Result<()> {
        let layout = &self.layout;
        if let Some(column) = layout.value {
            part.values.push((self.parse)(cells[column], layout)?);
        }
        part.lines.push(part.runs.len(), line);
        let id = |cell: &'a str| if plain { Cow::Borrowed(cell) } else { composed(cell) };
        let (first, mut second) = (id(cells[layout.ids[0]]), id(cells[layout.ids[1]]));
        if layout.side.and_then(|column| cells.get(column)).is_some_and(|side| side.eq_ignore_ascii_case("b")) {
            second.to_mut().push_str("_b");
        }
        part.runs.push([part.columns[0].push(first), part.columns[1].push(second)]);
        Ok(())
    }
}
