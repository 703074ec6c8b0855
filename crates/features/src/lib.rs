//! Speech features with Kaldi's conventions: MFCC, log-mel, deltas, VAD and normalisation.
