//! Speech corpora for ivlab: data folders, audio, trial lists and other toolkits' archives.
