//! What the commands that write pages and pictures share.

use smart_dataset::{Location, Outputs};
use smart_report::Picture;

/// One spelling of an input, from whichever folder it is named.
pub(crate) fn spelling(input: &str) -> String {
    let path = Location::parse(input).ok().and_then(|given| given.path()?.canonicalize().ok());
    path.map_or_else(|| input.to_owned(), |path| path.display().to_string())
}

/// Adds `<name>.svg` and `<name>.png`.
pub(crate) fn add_picture(outputs: &mut Outputs, name: &str, picture: Picture) {
    outputs.add(format!("{name}.png"), picture.png());
    outputs.add(format!("{name}.svg"), picture.svg);
}
