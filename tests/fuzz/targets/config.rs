//! A config file is refused, or gives settings whose values read back as they are shown.
#![no_main]

use std::io::Write;

use zest::config::{Config, Setting};
use zest::server::ConfigFiles;
use zest::text::split_words;

/// The fuzzer must not send the loader to other files.
fn is_include(line: &[u8]) -> bool {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    split_words(line).is_ok_and(|words| words.iter().any(|word| word.eq_ignore_ascii_case(b"include")))
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if data.split_inclusive(|&byte| byte == b'\n').any(is_include) {
        return;
    }
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(data).unwrap();
    let Ok(mut config) = Config::from_args(&[file.path().into()], ".".into(), &ConfigFiles) else { return };
    for setting in Setting::all() {
        let shown = setting.get(&config);
        assert!(
            setting.set(&mut config, &shown).is_ok() && setting.get(&config) == shown,
            "{}",
            setting.name
        );
    }
});
