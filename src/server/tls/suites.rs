//! Cipher suites, by OpenSSL's cipher strings.

use rustls::SupportedCipherSuite;

/// The words that stand for every suite here, as rustls has only strong, forward-secret ones.
const EVERY: &str = "ALL DEFAULT HIGH TLSv1.2 ECDH ECDHE EECDH kECDHE kEECDH";
/// Each with a part of the names of the suites that it stands for.
const GROUPS: &[(&str, &str)] = &[
    ("aRSA", "-RSA-"),
    ("ECDSA", "-ECDSA-"),
    ("aECDSA", "-ECDSA-"),
    ("AES", "AES"),
    ("AESGCM", "AES"),
    ("FIPS", "AES"),
    ("AES128", "AES128"),
    ("AES256", "AES256"),
    ("CHACHA20", "CHACHA20"),
];

/// Picks from `offered`. As in OpenSSL, a word for nothing that is on offer adds nothing and removes nothing.
pub fn named_suites(
    mut offered: Vec<SupportedCipherSuite>,
    list: Option<&str>,
) -> Result<Vec<SupportedCipherSuite>, String> {
    let names: Vec<_> = offered.iter().map(openssl_name).collect();
    let mut chosen = Vec::new();
    for rule in list.unwrap_or("DEFAULT").split([':', ',', ';', ' ']) {
        let (action, words) = rule.split_at(usize::from(rule.starts_with(['!', '-', '+', '@'])));
        let is_meant = |suite: &SupportedCipherSuite| words.split('+').all(|word| stands_for(word, suite));
        match (action, words) {
            ("@", "STRENGTH") => chosen.sort_by_key(|suite| openssl_name(suite).contains("AES128")),
            ("@", "SECLEVEL=0" | "SECLEVEL=1" | "SECLEVEL=2") => {}
            ("@", _) => return Err(format!("{rule} is not supported")),
            ("!", _) => {
                [&mut offered, &mut chosen].into_iter().for_each(|all| all.retain(|it| !is_meant(it)))
            }
            ("-", _) => chosen.retain(|suite| !is_meant(suite)),
            ("+", _) => chosen.sort_by_key(is_meant),
            _ => {
                let new: Vec<_> = offered.iter().filter(|it| is_meant(it) && !chosen.contains(*it)).collect();
                chosen.extend(new);
            }
        }
    }
    if chosen.is_empty() { Err(format!("it allows none of {}", names.join(":"))) } else { Ok(chosen) }
}

fn stands_for(word: &str, suite: &SupportedCipherSuite) -> bool {
    let name = openssl_name(suite);
    word == name
        || EVERY.split(' ').any(|every| every == word)
        || GROUPS.iter().any(|&(group, part)| group == word && name.contains(part))
}

fn openssl_name(suite: &SupportedCipherSuite) -> String {
    let name = suite.suite().as_str().unwrap_or_default();
    match name.strip_prefix("TLS13_") {
        Some(rest) => format!("TLS_{rest}"),
        None => [("TLS_", ""), ("WITH_", ""), ("AES_", "AES"), ("1305_SHA256", "1305"), ("_", "-")]
            .iter()
            .fold(name.into(), |name, (from, to)| name.replace(from, to)),
    }
}

#[cfg(test)]
mod tests {
    use super::{named_suites, openssl_name};

    fn pick(list: &str) -> Result<String, String> {
        let offered = rustls::crypto::ring::ALL_CIPHER_SUITES.iter().filter(|suite| suite.tls13().is_none());
        let chosen = named_suites(offered.copied().collect(), Some(list))?;
        Ok(chosen.iter().map(openssl_name).collect::<Vec<_>>().join(" ").replace("ECDHE-", ""))
    }

    #[test]
    fn a_cipher_string_adds_removes_and_reorders() {
        for (list, chosen) in [
            ("DHE-RSA-AES256-GCM-SHA384:ECDHE-RSA-AES128-GCM-SHA256", "RSA-AES128-GCM-SHA256"),
            ("!AES128:EECDH+AESGCM+aRSA:!MD5:!SHA256:!RSA", "RSA-AES256-GCM-SHA384"),
            ("HIGH,-AES -ECDSA ECDSA+AES128", "RSA-CHACHA20-POLY1305 ECDSA-AES128-GCM-SHA256"),
            ("aRSA+AES:+AES256", "RSA-AES128-GCM-SHA256 RSA-AES256-GCM-SHA384"),
            ("aRSA+AES128:aRSA+AES256:@STRENGTH", "RSA-AES256-GCM-SHA384 RSA-AES128-GCM-SHA256"),
        ] {
            assert_eq!(pick(list).unwrap(), chosen, "{list}");
        }
        assert!(["RC4", "DEFAULT:!ECDHE", "DEFAULT:@SECLEVEL=3"].iter().all(|list| pick(list).is_err()));
    }
}
