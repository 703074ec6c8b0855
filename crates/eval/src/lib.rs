//! Speaker recognition metrics: EER, DCF, Cllr, identification rates and bootstrap intervals.
