//! LOADCHUNK's header is refused, or gives a filter that takes a chunk and can be used.
#![no_main]

use zest::value::sketch::{Bloom, Chunked, Cuckoo, Room};

const ROOM: Room = Room(1 << 20);

fn exercise<F: Chunked>(data: &[u8], edit: impl Fn(&mut F, &[u8])) {
    let Ok(mut filter) = F::from_header(data, ROOM) else { return };
    assert_eq!(filter.header(), data);
    _ = filter.load_chunk(data[0].into(), &data[..usize::from(data[1]) % 16]);
    data.chunks(3).take(20).for_each(|item| edit(&mut filter, item));
    assert!(filter.chunk_after(1).is_some());
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    exercise(data, |filter: &mut Bloom, item| _ = filter.add(item, &mut { ROOM }));
    exercise(data, |filter: &mut Cuckoo, item| {
        _ = filter.add(item, item[0] % 2 == 0, &mut { ROOM });
        filter.remove(&item[1..]);
    });
});
