//! Trial lists, score lists and tables such as `utt2spk`, as people really save them.
//!
//! The separator, the header and the meaning of each column are decided from a list's first rows. Every later row
//! must then agree, so that no line is read in another way than its neighbours, and none is dropped. Where the rows
//! leave the columns in doubt, the list is refused, and [`StatedColumns`] settles it. Any list may be gzipped.

// A list passes through these modules: `text` gives lines, `infer` decides their `layout`, `cells` cuts them,
// `values` reads labels and numbers, and `pairs` collects the rows.
mod cells;
mod groups;
mod headings;
mod id_set;
mod ids;
mod infer;
mod layout;
mod matching;
mod options;
mod pairs;
mod partitions;
pub mod rttm;
mod scores;
mod sides;
mod spans;
mod stated;
mod tables;
mod text;
mod trial_list;
mod values;

pub(crate) use self::groups::{Repeat, repeated_pairs};
pub(crate) use self::headings::find_column;
pub(crate) use self::ids::{Match, TrialMatches, match_ids};
pub use self::ids::{find_ids, is_audio_name};
pub use self::options::{KaldiOption, read_kaldi_options};
pub use self::partitions::{Partitions, read_partitions};
pub use self::scores::{Scores, read_scored_trials, read_scores, read_scores_with};
pub use self::spans::Spans;
pub use self::stated::StatedColumns;
pub(crate) use self::tables::{Entry, Table, unquoted};
pub use self::tables::{read_map, speakers_of};
pub(crate) use self::text::{Blocks, composed, is_blank};
pub use self::trial_list::TrialList;
pub(crate) use self::values::decimal;
