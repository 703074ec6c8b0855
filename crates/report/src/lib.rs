//! Tables, plots and the HTML report of an ivlab experiment.
