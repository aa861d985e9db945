//! Text from a file, made safe to show on a terminal.

/// `text` with its control characters escaped as Rust writes them, such as `\n` and `\u{1b}`.
/// A name in a file could otherwise forge a line of output or send commands to the terminal.
pub fn printable(text: &str) -> String {
    // The marks that reverse the direction of text can disguise a name just as well.
    let is_direction_mark = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() || is_direction_mark(character) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}
