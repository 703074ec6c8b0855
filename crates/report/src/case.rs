//! The page of a case record.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};
use serde::Serialize;

use crate::Error;
use crate::plots::case_on_tippett;
use crate::text::decimal;

/// One page that needs no other file. `record` has the fields that `case.html` names, and `tippett` the validation's
/// thresholds with their two error rates.
pub fn case_page(record: &impl Serialize, tippett: &[[f64; 3]], llr: f64) -> Result<String, Error> {
    let plot = if tippett.is_empty() { None } else { Some(case_on_tippett(tippett, llr).to_svg()?) };
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("decimal", |value: Option<f64>, places: usize| {
        value.map_or("–".into(), |value| decimal(value, places))
    });
    // The name's extension turns HTML escaping on.
    let page = environment.render_named_str(
        "case.html",
        include_str!("case.html"),
        context! { record => Serde(record), plot },
    );
    page.map_err(Error::drawing)
}
