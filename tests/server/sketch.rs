//! Bloom and cuckoo filters, count-min, Top-K and t-digest.
