//! Numbers the distinct ids of a column.
//!
//! With a general hash map, most of the time spent on a long list goes to waiting for memory: each lookup follows
//! three pointers, one after another. This table takes each of those steps for many ids at once, so the waits overlap.

use std::hash::BuildHasher;

/// What [`IdTable::find_all`] gives for an id that is not in the table.
pub(super) const ABSENT: u32 = u32::MAX;
/// How many lookups are in flight together.
const BATCH: usize = 64;

#[derive(Clone, Copy)]
struct Slot {
    hash: u32,
    number: u32,
}

const EMPTY: Slot = Slot { hash: 0, number: ABSENT };

pub(super) struct IdTable {
    hasher: foldhash::quality::RandomState,
    /// Probed linearly. Their count is a power of two, and at most half are taken.
    slots: Vec<Slot>,
    /// All ids, end to end.
    text: String,
    /// Id number i is `text[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
}

impl Default for IdTable {
    fn default() -> Self {
        Self { hasher: Default::default(), slots: vec![EMPTY; 16], text: String::new(), bounds: vec![0] }
    }
}

impl IdTable {
    /// The number of `id`, which is the next free one if it is new.
    pub(super) fn insert(&mut self, id: &str) -> u32 {
        let hash = self.hash(id);
        let place = self.probe(hash, |number| self.id(number) == id.as_bytes());
        if self.slots[place].number != ABSENT {
            return self.slots[place].number;
        }
        let number = self.bounds.len() as u32 - 1;
        self.slots[place] = Slot { hash, number };
        self.text.push_str(id);
        self.bounds.push(self.text.len());
        if 2 * self.bounds.len() > self.slots.len() {
            let larger = vec![EMPTY; 2 * self.slots.len()];
            for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.number != ABSENT) {
                let place = self.probe(slot.hash, |_| false);
                self.slots[place] = slot;
            }
        }
        number
    }

    /// The number of each id, or [`ABSENT`]. An id whose hash is also an earlier id's counts as absent, so only
    /// [`IdTable::insert`] has the last word.
    pub(super) fn find_all(&self, ids: &[impl AsRef<str>]) -> Vec<u32> {
        let mut numbers = Vec::with_capacity(ids.len());
        for ids in ids.chunks(BATCH) {
            let mut hashes = [0; BATCH];
            ids.iter().zip(&mut hashes).for_each(|(id, hash)| *hash = self.hash(id.as_ref()));
            // Loads that no branch waits for are issued together; these only bring their lines into the cache.
            std::hint::black_box(hashes.map(|hash| self.slots[hash as usize & (self.slots.len() - 1)].hash));
            let found = hashes.map(|hash| self.slots[self.probe(hash, |_| true)].number);
            let texts = found.map(|number| if number == ABSENT { &[] } else { self.id(number) });
            std::hint::black_box(texts.map(|text| [text.first().copied(), text.last().copied()]));
            let checked = |((id, text), number): ((&_, &[u8]), u32)| match AsRef::<str>::as_ref(id).as_bytes() == text {
                true => number,
                false => ABSENT,
            };
            numbers.extend(ids.iter().zip(texts).zip(found).map(checked));
        }
        numbers
    }

    /// The ids, in the order of their numbers.
    pub(super) fn into_ids(self) -> Vec<String> {
        self.bounds.windows(2).map(|ends| self.text[ends[0]..ends[1]].to_owned()).collect()
    }

    #[inline]
    fn hash(&self, id: &str) -> u32 {
        self.hasher.hash_one(id) as u32
    }

    #[inline]
    fn id(&self, number: u32) -> &[u8] {
        &self.text.as_bytes()[self.bounds[number as usize]..self.bounds[number as usize + 1]]
    }

    /// The first slot that is empty, or has this hash and a number that `is_it` accepts.
    #[inline]
    fn probe(&self, hash: u32, is_it: impl Fn(u32) -> bool) -> usize {
        let mask = self.slots.len() - 1;
        let mut place = hash as usize & mask;
        loop {
            let slot = self.slots[place];
            if slot.number == ABSENT || (slot.hash == hash && is_it(slot.number)) {
                return place;
            }
            place = (place + 1) & mask;
        }
    }
}
