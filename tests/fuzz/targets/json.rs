//! A path, a zero byte, and a document as text or as CBOR. What loads comes back the same from its text and from a
//! payload, and what the path selects is where it is said to be and can be removed.
#![no_main]

use zest::config::Config;
use zest::persistence::rdb::payload::{self, Payload};
use zest::value::json::{Budget, Fragment, Path};
use zest::value::{Json, Readable, ValueRef};

fn restore(payload: &[u8]) -> Option<Json> {
    let value = Payload::verify(payload)?.value(&Config::default()).ok()?;
    Json::of(value.as_ref()).cloned()
}

fn of_cbor(cbor: &[u8]) -> Option<Json> {
    let (head, len) =
        (b"\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c\x04\x05\x80", (cbor.len() as u32).to_be_bytes());
    restore(&[head, &len[..], cbor, &[0, 12, 0], &[0; 8]].concat())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (path, document) = data.split_at(data.iter().position(|&byte| byte == 0).unwrap_or(0));
    let (path, Some(document)) = (Path::parse(path), document.get(1..)) else { return };
    let parsed = Fragment::parse(document).ok().map(|value| Json::from(&value));
    let Some(mut json) = parsed.or_else(|| of_cbor(document)) else { return };
    let (text, dumped) =
        (json.root().to_text(), payload::of_value(ValueRef::Json(&json), &Config::default()));
    assert_eq!(restore(&dumped).unwrap().root().to_text(), text);
    match Fragment::parse(&text) {
        Ok(value) => assert_eq!(value.item().to_text(), text),
        Err(error) => assert!(error.to_string().starts_with("recursion limit")),
    }
    let Ok(matches) = path.and_then(|path| path.select(&json, &mut Budget::new(64 << 20))) else { return };
    assert!(matches.iter().take(100).all(|found| json.at(&found.place).unwrap().equals(found.item)));
    let Some(place) = matches.into_iter().next_back().map(|found| found.place) else { return };
    json.remove(&place);
    assert!(place.is_empty() || json.root().to_text().len() < text.len());
});
