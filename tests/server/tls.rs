//! TLS, through a real client library.

use std::fs;
use std::process::Command;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use redis::{ClientTlsConfig, Commands, RedisResult, TlsCertificates};

use crate::support::{Launch, Reply, Server, free_port, wait_until};

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(change: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "Test authority");
        change(&mut params);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    fn issue(&self) -> ClientTlsConfig {
        let key = KeyPair::generate().unwrap();
        let certificate =
            CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &self.0).unwrap();
        ClientTlsConfig { client_cert: certificate.pem().into(), client_key: key.serialize_pem().into() }
    }

    fn launch(&self, port: u16, flags: &[&str]) -> Launch {
        let identity = self.issue();
        Launch::in_memory()
            .file("ca.pem", self.0.pem())
            .file("cert.pem", identity.client_cert)
            .file("key.pem", identity.client_key)
            .config("tls-ca-cert-file ca.pem\ntls-cert-file cert.pem\ntls-key-file key.pem")
            .flags(&["--tls-port", &port.to_string()])
            .flags(flags)
    }

    fn serve(&self, flags: &[&str]) -> (Server, u16) {
        let port = free_port();
        (self.launch(port, flags).start(), port)
    }

    fn connect(&self, port: u16, identity: Option<ClientTlsConfig>) -> RedisResult<redis::Connection> {
        let certificates = TlsCertificates { client_tls: identity, root_cert: Some(self.0.pem().into()) };
        let mut connection =
            redis::Client::build_with_tls(format!("rediss://127.0.0.1:{port}"), certificates)?
                .get_connection()?;
        connection.ping::<()>()?;
        Ok(connection)
    }
}

#[test]
fn large_values_and_pipelines_cross_tls() {
    let authority = Authority::new();
    let (_server, port) = authority.serve(&[]);
    let mut connection = authority.connect(port, Some(authority.issue())).unwrap();
    let value: Vec<u8> = (0..3_000_000_u32).map(|n| n as u8).collect();
    let () = connection.set("big", &value).unwrap();
    assert!(connection.get::<_, Vec<u8>>("big").unwrap() == value);
    let mut pipeline = redis::pipe();
    for _ in 0..5000 {
        pipeline.incr("n", 1);
    }
    assert_eq!(pipeline.query::<Vec<u64>>(&mut connection).unwrap(), (1..=5000).collect::<Vec<_>>());
}

#[test]
fn a_client_needs_a_certificate_from_the_authority_unless_that_is_optional() {
    let authority = Authority::new();
    let (server, port) = authority.serve(&[]);
    assert!(authority.connect(port, None).is_err());
    server.client().run("CONFIG SET tls-auth-clients optional");
    assert!(authority.connect(port, None).is_ok());
    assert!(authority.connect(port, Some(Authority::new().issue())).is_err());
}

#[test]
fn only_an_authority_in_date_vouches_for_others() {
    let authority = Authority::new();
    let unfit = [
        Authority::with(|it| it.is_ca = IsCa::ExplicitNoCa),
        Authority::with(|it| it.is_ca = IsCa::NoCa),
        Authority::with(|it| it.key_usages = vec![KeyUsagePurpose::DigitalSignature]),
        Authority::with(|it| it.not_after = rcgen::date_time_ymd(2001, 1, 1)),
    ];
    let fit = Authority::with(|it| it.not_before = rcgen::date_time_ymd(1, 1, 1));
    let (port, trusted) = (free_port(), String::from_iter(unfit.iter().chain([&fit]).map(|it| it.0.pem())));
    let _server = authority.launch(port, &["--tls-ca-cert-dir", "more"]).file("more/all", trusted).start();
    assert_eq!(unfit.map(|it| authority.connect(port, Some(it.issue())).is_ok()), [false; 4]);
    authority.connect(port, Some(fit.issue())).unwrap();
}

#[test]
fn a_trusted_certificate_serves_as_itself_but_only_for_its_purpose() {
    let authority = Authority::new();
    let own = [ExtendedKeyUsagePurpose::ClientAuth, ExtendedKeyUsagePurpose::ServerAuth].map(|purpose| {
        Authority::with(|it| (it.is_ca, it.extended_key_usages) = (IsCa::ExplicitNoCa, vec![purpose])).0
    });
    let port = free_port();
    let _server = authority.launch(port, &[]).file("ca.pem", own[0].pem() + &own[1].pem()).start();
    let shown = own.map(|it| ClientTlsConfig {
        client_cert: it.pem().into(),
        client_key: it.key().serialize_pem().into(),
    });
    assert_eq!(shown.map(|it| authority.connect(port, Some(it)).is_ok()), [true, false]);
}

#[test]
fn pem_files_may_be_saved_as_on_windows() {
    let (authority, port) = (Authority::new(), free_port());
    let launch =
        ["ca.pem", "cert.pem", "key.pem"].iter().fold(authority.launch(port, &[]), |launch, name| {
            let text = fs::read_to_string(launch.dir().join(name)).unwrap();
            launch.file(name, format!("\u{feff}{}", text.replace('\n', "\r\n")))
        });
    let _server = launch.start();
    authority.connect(port, Some(authority.issue())).unwrap();
}

#[test]
fn tls_1_2_works_with_a_cipher_by_its_openssl_name() {
    let (authority, cipher) = (Authority::new(), "ECDHE-ECDSA-CHACHA20-POLY1305");
    let flags = ["--tls-protocols", "TLSv1.2", "--tls-ciphers", cipher];
    let (_server, port) = authority.serve(&flags);
    authority.connect(port, Some(authority.issue())).unwrap();
    let address = format!("127.0.0.1:{port}");
    let session = Command::new("openssl").args(["s_client", "-connect", &address]).output().unwrap();
    assert!(String::from_utf8_lossy(&session.stdout).contains(cipher), "{session:?}");
}

#[test]
fn setting_a_certificate_again_reloads_it_and_a_bad_one_changes_nothing() {
    let (old, new) = (Authority::new(), Authority::new());
    let (server, port) = old.serve(&["--tls-auth-clients", "no"]);
    server.client().check("CONFIG SET tls-cert-file missing.pem", "-ERR CONFIG SET failed...");
    old.connect(port, None).unwrap();
    let identity = new.issue();
    fs::write(server.dir().join("cert.pem"), identity.client_cert).unwrap();
    fs::write(server.dir().join("key.pem"), identity.client_key).unwrap();
    server.client().run("CONFIG SET tls-cert-file cert.pem");
    new.connect(port, None).unwrap();
}

#[test]
fn a_bad_tls_setting_stops_the_start_by_its_name() {
    for (setting, value) in [("tls-key-file", "ca.pem"), ("tls-protocols", "TLSv1.1"), ("tls-ciphers", "RC4")]
    {
        let launch = Authority::new().launch(free_port(), &[&format!("--{setting}"), value]);
        assert!(launch.try_start().err().unwrap().contains(setting));
    }
}

#[test]
fn tls_replication_is_refused_without_an_authority() {
    Server::start().client().transcript(
        "CONFIG SET tls-replication yes -> -ERR... \n CONFIG GET tls-replication -> [tls-replication no]",
    );
}

#[test]
fn a_replica_follows_its_primary_over_tls() {
    let authority = Authority::new();
    let (primary, port) = authority.serve(&["--repl-diskless-sync-delay", "0"]);
    let (replica, _) =
        authority.serve(&["--tls-replication", "yes", "--replicaof", "127.0.0.1", &port.to_string()]);
    primary.client().run("SET k v");
    replica.wait_for_link();
    replica.client().wait_for("GET k", "v");
}

/// Makes `ca` and, from it, `leaf` and `bare` with no extension, and a stranger's `other` under the same names.
fn openssl_files(key: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("extensions"), "subjectAltName=DNS:db.example").unwrap();
    let mut lines = vec![];
    for ca in ["ca", "other-ca"] {
        lines.push(format!("req -x509 -newkey {key} -nodes -keyout {ca}.key -out {ca}.crt -subj /CN=ca"));
    }
    for (name, ca, more) in
        [("leaf", "ca", "-extfile extensions"), ("bare", "ca", ""), ("other", "other-ca", "")]
    {
        lines.push(format!("req -newkey {key} -nodes -keyout {name}.key -out csr -subj /O=test/CN={name}"));
        lines.push(format!(
            "x509 -req -in csr -CA {ca}.crt -CAkey {ca}.key -set_serial 2 -out {name}.crt {more}"
        ));
    }
    for line in lines {
        let run = Command::new("openssl").args(line.split_whitespace()).current_dir(&folder).output();
        assert!(run.expect("openssl is installed").status.success(), "{line}");
    }
    folder
}

fn serve_as(files: &tempfile::TempDir, name: &str, flags: &[&str]) -> (Server, u16) {
    let (folder, port) = (files.path().display(), free_port());
    let config = format!(
        "tls-port {port}\ntls-cluster yes\ntls-ca-cert-file {folder}/ca.crt\n\
         tls-cert-file {folder}/{name}.crt\ntls-key-file {folder}/{name}.key"
    );
    (Launch::in_memory().config(&config).flags(flags).start(), port)
}

/// Each of the two servers checks the other's certificate.
fn migrates(from: &Server, port: u16) -> bool {
    let mut client = from.client();
    client.run("SET k v");
    client.call(&format!("MIGRATE 127.0.0.1 {port} k 0 20000 REPLACE")) == Reply::parse("+OK")
}

const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";

#[test]
fn self_signed_version_1_and_p521_certificates_work_and_a_strangers_does_not() {
    for (key, version) in [(P256, "TLSv1.2"), ("ec -pkeyopt ec_paramgen_curve:P-521", "TLSv1.3")] {
        let files = openssl_files(key);
        let [(ca, ca_port), (bare, bare_port), (other, other_port), (other_ca, _)] =
            ["ca", "bare", "other", "other-ca"]
                .map(|name| serve_as(&files, name, &["--tls-protocols", version]));
        assert!(migrates(&ca, bare_port) && migrates(&bare, ca_port));
        assert!(!migrates(&other, ca_port) && !migrates(&other_ca, ca_port) && !migrates(&bare, other_port));
        wait_until("the cause is logged", || {
            ca.log().contains("failed: invalid peer certificate: UnknownIssuer")
        });
    }
}

#[test]
fn another_server_needs_an_expected_name() {
    let files = openssl_files(P256);
    let ((_leaf, leaf_port), (_bare, bare_port)) =
        (serve_as(&files, "leaf", &[]), serve_as(&files, "bare", &[]));
    for (names, outcomes) in [("x db.example", [true, false]), ("leaf bare", [false, true])] {
        let (server, _) = serve_as(&files, "ca", &["--tls-expected-peer-name", names]);
        assert_eq!([leaf_port, bare_port].map(|port| migrates(&server, port)), outcomes);
        server.client().check("CONFIG SET tls-expected-peer-name \" \"", "-ERR CONFIG SET failed...");
    }
}

#[test]
fn a_certificate_logs_its_user_in_if_that_is_on() {
    let files = openssl_files(P256);
    let (target, port) =
        serve_as(&files, "ca", &["--tls-auth-clients-user", "CN", "--requirepass", "secret"]);
    let mut admin = target.client();
    admin.transcript("AUTH secret \n ACL SETUSER leaf on >unused ~* +@all \n ACL SETUSER bare off ~* +@all");
    assert_eq!(["leaf", "bare"].map(|name| migrates(&serve_as(&files, name, &[]).0, port)), [true, false]);
    assert_eq!(admin.info("acl_access_denied_tls_cert"), "1");
}

#[test]
fn nodes_of_a_cluster_meet_and_move_slots_over_tls() {
    let authority = Authority::new();
    let [(first, _), (second, port), (choosy, choosy_port)] =
        ["127.0.0.1", "127.0.0.1", "other"].map(|name| {
            let flags =
                ["--tls-cluster", "yes", "--tls-replication", "yes", "--tls-expected-peer-name", name];
            let port = free_port();
            (crate::cluster::Node::start(authority.launch(port, &flags)), port)
        });
    second.server.client().run("CLUSTER ADDSLOTS 0 1");
    first.meet(&second, port);
    let (mut client, nodes) = (first.server.client(), first.server.client().run("CLUSTER NODES").text());
    assert!(nodes.contains(&format!("127.0.0.1:{}@", second.server.port())), "{nodes}");
    client.run("CLUSTER MIGRATION IMPORT 0 0");
    first.wait_for("CLUSTER INFO", "cluster_size:2");

    client.run(&format!("CLUSTER MEET 127.0.0.1 {choosy_port} {}", choosy.bus_port));
    wait_until("the link is refused", || choosy.server.log().contains("none of the names"));
}
