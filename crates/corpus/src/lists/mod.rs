//! Trial lists, score lists and tables such as `utt2spk`, as people really save them.
//!
//! The separator, the header and the meaning of each column are decided from a list's first rows. Every later row
//! must then agree, so that no line is read in another way than its neighbours, and none is dropped.

mod buckets;
mod cells;
mod id_table;
mod ids;
mod layout;
mod pairs;
mod scores;
mod tables;
mod text;
mod tidy;
mod trial_list;

pub(crate) use buckets::repeated_pairs;
pub(crate) use cells::find_column;
pub(crate) use ids::{Match, match_ids};
pub use ids::{find_ids, is_audio_name};
pub(crate) use scores::repeated_trials;
pub use scores::{Scores, read_scores};
pub(crate) use tables::{Entry, Table, unquoted};
pub use tables::{read_map, speakers_of};
pub(crate) use text::{Blocks, composed, is_blank};
pub use trial_list::TrialList;
