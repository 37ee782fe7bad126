//! The SHA-1 that names a script.

use sha1::{Digest, Sha1};

pub type Sha = [u8; 40];

pub fn sha1_hex(text: &[u8]) -> Sha {
    let mut digits = [0; 40];
    hex::encode_to_slice(Sha1::digest(text), &mut digits).expect("a digest is 20 bytes");
    digits
}
