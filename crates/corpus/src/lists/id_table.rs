//! Numbers the distinct ids of a column.
//!
//! With a general hash map, most of the time spent on a long list goes to waiting for memory: each lookup follows
//! three pointers, one after another. Here an id is known by its fingerprint, so a lookup reads one slot, and many
//! lookups wait together.

use std::hash::BuildHasher;

use foldhash::quality::SeedableRandomState;

/// What [`IdTable::find_all`] gives for an id that is not in the table.
pub(super) const ABSENT: u32 = u32::MAX;
/// How many lookups are in flight together.
const BATCH: usize = 64;

/// 96 bits from two hashes with unrelated seeds. Among a billion ids, the chance that two share them is about 10⁻¹¹.
type Fingerprint = [u32; 3];

#[derive(Clone, Copy)]
#[repr(align(16))]
struct Slot {
    fingerprint: Fingerprint,
    number: u32,
}

const EMPTY: Slot = Slot { fingerprint: [0; 3], number: ABSENT };

pub(super) struct IdTable {
    hashers: [SeedableRandomState; 2],
    /// Probed linearly. Their count is a power of two, and at most half are taken.
    slots: Vec<Slot>,
    ids: Vec<String>,
}

impl Default for IdTable {
    fn default() -> Self {
        let hashers = [SeedableRandomState::random(), SeedableRandomState::fixed()];
        Self { hashers, slots: vec![EMPTY; 16], ids: Vec::new() }
    }
}

impl IdTable {
    /// The number of `id`, which is the next free one if it is new.
    pub(super) fn insert(&mut self, id: &str) -> u32 {
        let fingerprint = self.fingerprint(id);
        let place = self.probe(fingerprint);
        if self.slots[place].number != ABSENT {
            return self.slots[place].number;
        }
        let number = self.ids.len() as u32;
        self.slots[place] = Slot { fingerprint, number };
        self.ids.push(id.to_owned());
        if 2 * self.ids.len() > self.slots.len() {
            let larger = vec![EMPTY; 2 * self.slots.len()];
            for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.number != ABSENT) {
                let place = self.probe(slot.fingerprint);
                self.slots[place] = slot;
            }
        }
        number
    }

    /// The number of each id, or [`ABSENT`].
    pub(super) fn find_all(&self, ids: &[impl AsRef<str>]) -> Vec<u32> {
        let (mut numbers, mut fingerprints) = (Vec::with_capacity(ids.len()), Vec::with_capacity(BATCH));
        for ids in ids.chunks(BATCH) {
            fingerprints.clear();
            fingerprints.extend(ids.iter().map(|id| self.fingerprint(id.as_ref())));
            // Loads that no branch waits for are issued together; these only bring their lines into the cache.
            std::hint::black_box(fingerprints.iter().fold(0, |any, &one| any | self.slots[self.home(one)].number));
            numbers.extend(fingerprints.iter().map(|&fingerprint| self.slots[self.probe(fingerprint)].number));
        }
        numbers
    }

    /// The ids, in the order of their numbers.
    pub(super) fn into_ids(self) -> Vec<String> {
        self.ids
    }

    #[inline]
    fn fingerprint(&self, id: &str) -> Fingerprint {
        let (first, second) = (self.hashers[0].hash_one(id.as_bytes()), self.hashers[1].hash_one(id.as_bytes()));
        [first as u32, (first >> 32) as u32, second as u32]
    }

    #[inline]
    fn home(&self, fingerprint: Fingerprint) -> usize {
        fingerprint[0] as usize & (self.slots.len() - 1)
    }

    /// The first slot that is empty or has this fingerprint.
    #[inline]
    fn probe(&self, fingerprint: Fingerprint) -> usize {
        let mut place = self.home(fingerprint);
        while self.slots[place].fingerprint != fingerprint && self.slots[place].number != ABSENT {
            place = (place + 1) & (self.slots.len() - 1);
        }
        place
    }
}
