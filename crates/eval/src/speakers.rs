//! The speakers whom the bootstrap draws.

use foldhash::HashMap;
use rayon::prelude::*;

/// Numbers the speakers that occur from 0, in the order of their ids, and returns how many there are.
fn renumber(sides: &mut [[u32; 2]]) -> usize {
    let mut numbers = HashMap::default();
    for &id in sides.as_flattened() {
        numbers.entry(id).or_insert(0);
    }
    let mut ids: Vec<u32> = numbers.keys().copied().collect();
    ids.sort_unstable();
    numbers.extend(ids.into_iter().zip(0u32..));
    sides.as_flattened_mut().par_iter_mut().with_min_len(1 << 16).for_each(|id| *id = numbers[id]);
    numbers.len()
}

/// Gives each person one number, counting from 0, and returns how many there are.
///
/// A few target trials between two ids are wrong labels. More than a tenth mean that the ids name recordings or models,
/// which are not independent; the ids that target trials join are then one person.
pub(crate) fn number_people(sides: &mut [[u32; 2]], is_target: &[bool]) -> usize {
    let ids = renumber(sides);
    let targets = || sides.iter().zip(is_target).filter_map(|(&pair, &is_target)| is_target.then_some(pair));
    if 10 * targets().filter(|[a, b]| a != b).count() <= targets().count() {
        return ids;
    }
    let mut parents: Vec<u32> = (0..ids as u32).collect();
    for pair in targets() {
        let [a, b] = pair.map(|id| root(&mut parents, id));
        parents[a.max(b) as usize] = a.min(b);
    }
    sides.as_flattened_mut().iter_mut().for_each(|id| *id = root(&mut parents, *id));
    renumber(sides)
}

/// Union-find's search, with path halving.
fn root(parents: &mut [u32], mut id: u32) -> u32 {
    while parents[id as usize] != id {
        parents[id as usize] = parents[parents[id as usize] as usize];
        id = parents[id as usize];
    }
    id
}
