//! What the commands that write pages and pictures share.

use smart_dataset::Outputs;
use smart_report::Picture;

/// Adds `<name>.svg` and `<name>.png`.
pub(crate) fn add_picture(outputs: &mut Outputs, name: &str, picture: Picture) {
    outputs.add(format!("{name}.png"), picture.png());
    outputs.add(format!("{name}.svg"), picture.svg);
}
