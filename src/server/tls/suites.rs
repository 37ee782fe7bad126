//! Cipher suites, by OpenSSL's names.

use rustls::SupportedCipherSuite;

/// Picks from `offered` by a list of OpenSSL's names.
///
/// An exclusion such as `!MEDIUM`, or a keyword such as `DEFAULT`, is taken only where it means the same
/// here: rustls has nothing but strong, forward-secret suites.
pub fn named_suites(
    offered: Vec<SupportedCipherSuite>,
    list: Option<&str>,
) -> Result<Vec<SupportedCipherSuite>, String> {
    let mut chosen = Vec::new();
    for name in list.unwrap_or("DEFAULT").split(':') {
        match name {
            "DEFAULT" | "HIGH" | "ALL" => chosen.extend(&offered),
            "!MEDIUM" | "!LOW" | "!EXPORT" | "!aNULL" | "!eNULL" | "!MD5" | "!RC4" | "!3DES" => {}
            _ => chosen.push(offered.iter().find(|suite| openssl_name(suite) == name).ok_or_else(|| {
                format!(
                    "{name:?} is none of {}",
                    offered.iter().map(openssl_name).collect::<Vec<_>>().join(":")
                )
            })?),
        }
    }
    Ok(chosen.into_iter().copied().collect())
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
