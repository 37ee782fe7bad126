//! What an allocation really takes.

/// jemalloc's size classes: 8 bytes, steps of its quantum, then four to each doubling.
#[inline]
pub fn size_class(size: usize) -> usize {
    // A build from elsewhere, such as `cargo install --git`, does not read `.cargo/config.toml`.
    const QUANTUM: usize = match option_env!("JEMALLOC_SYS_WITH_LG_QUANTUM") {
        Some(bits) if matches!(bits.as_bytes(), b"3") => 8,
        _ => 16,
    };
    let step = if size <= 8 { 8 } else { 1 << ((size | (4 * QUANTUM)).ilog2() - 2) };
    (size + step - 1) & !(step - 1)
}
