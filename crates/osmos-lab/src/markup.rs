//! What pictures and reports share.

/// Distinct to those who see few colours too, and on a light or a dark page.
pub(crate) const COLOURS: [&str; 10] = [
    "#3b7dd8", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8c6d31", "#7f7f7f", "#9467bd",
    "#a6a600",
];

/// Text that stays text in an element or in a quoted attribute.
pub(crate) fn escaped(text: &str) -> String {
    let plain = osmos_model::text::one_line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    plain.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
