//! ACL rules are refused, or give a user whose description makes the same user again.
#![no_main]

use zest::acl::User;
use zest::config::Config;
use zest::node::table;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (config, rules) = (Config::default(), data.split(|&byte| byte == b'\n').collect::<Vec<_>>());
    let fresh = || User::new(b"ann", &config, table()).unwrap();
    let Ok(words) = fresh().with_rules(&rules, &config).map(|user| user.words()) else { return };
    let again = fresh().with_rules(&words[2..], &config).ok().map(|user| user.words());
    assert_eq!(again, Some(words));
});
