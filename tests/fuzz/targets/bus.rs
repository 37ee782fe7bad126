//! A message of the cluster bus is refused, or can be written and read again unchanged.
#![no_main]

use zest::cluster::message::{Message, frame};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    _ = frame(data);
    // The fuzzer's bytes go where a header has its kind and counts, and into the body.
    let Some(([kind, rumours, extensions], body)) = data.split_first_chunk() else { return };
    let mut bytes = [&[0; 2256], body].concat();
    let len = (bytes.len() as u32).to_be_bytes();
    bytes[..16].copy_from_slice(&[b"RCmb".as_slice(), &len, &[0, 1, 0, 0, 0, *kind, 0, *rumours]].concat());
    bytes[40..80].fill(b'f');
    (bytes[2215], bytes[2253]) = (*extensions, 4);
    if let Some(message) = Message::decode(&bytes, false) {
        assert_eq!(Message::decode(&message.encode(false), false), Some(message));
    }
});
