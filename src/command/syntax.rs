//! The notation of `Command::docs`.

/// The syntax as people read it, without the types.
pub fn plain(syntax: &str) -> String {
    let mut pieces = syntax.split(':');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        text + piece.trim_start_matches(|letter: char| letter.is_ascii_lowercase())
    })
}
