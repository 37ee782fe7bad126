//! Requests parse the same however the network cuts them up.
#![no_main]

use bumpalo::Bump;
use zest::resp::{Limits, Parser, ProtocolError};

fn parse(input: &[u8], step: usize, limits: Limits) -> (Vec<Vec<Vec<u8>>>, Option<ProtocolError>) {
    let (mut parser, scratch, mut requests, mut start) = (Parser::default(), Bump::new(), Vec::new(), 0);
    for end in (0..input.len()).step_by(step).chain([input.len()]) {
        loop {
            let mut argv = Vec::new();
            match parser.parse(&input[start..end], limits, &scratch, &mut argv) {
                Ok(Some(length)) => start += length,
                Ok(None) => break,
                Err(error) => return (requests, Some(error)),
            }
            requests.push(argv.into_iter().map(Vec::from).collect());
        }
    }
    (requests, None)
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [choice, input @ ..] = data else { return };
    let limits = Limits { bulk_len: 512 << 20, is_logged_in: choice & 1 == 0 };
    assert_eq!(parse(input, 1 + usize::from(choice >> 1), limits), parse(input, usize::MAX, limits));
});
