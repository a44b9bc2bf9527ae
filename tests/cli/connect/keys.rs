//! Keys and certificates that kubectl accepts and rollguard does not. `openssl` makes them.

use std::fs;
use std::io::{self, Read, Write};
use std::process::Command;
use std::thread;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::{Home, assert_fails};

const SERVE: &str = "serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0";
const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
const P521: &str = "ec -pkeyopt ec_paramgen_curve:P-521";

impl Home {
    fn openssl(&self, args: &str) {
        let output = Command::new("openssl").args(args.split(' ')).current_dir(self.path()).output().unwrap();
        assert!(output.status.success(), "{args}: {output:?}");
    }

    /// Writes a self-signed `tls.crt` and its `tls.key`.
    fn issue(&self, key: &str) {
        self.openssl(&format!("req -x509 -newkey {key} -nodes -subj /CN=test -keyout tls.key -out tls.crt"));
    }

    fn outside_a_pod(&self, args: &str) -> Command {
        let mut command = self.command(args);
        command.env_remove("KUBERNETES_SERVICE_HOST");
        command
    }

    /// Tries the pair as a kubeconfig's files, as its data, and as the serving certificate.
    #[track_caller]
    fn assert_pair_is_named(&self, name: &str) {
        let cause = format!("{name} is unsupported");
        let data = |file| BASE64_STANDARD.encode(fs::read(self.path().join(file)).unwrap());
        for user in [
            json!({"client-certificate": "tls.crt", "client-key": "tls.key"}),
            json!({"client-certificate-data": data("tls.crt"), "client-key-data": data("tls.key")}),
        ] {
            let mut kubeconfig = self.kubeconfig();
            kubeconfig["users"][0]["user"] = user;
            self.write("config", kubeconfig);
            assert_fails(&mut self.command("status --kubeconfig config"), &format!("client certificate: {cause}"));
        }
        assert_fails(&mut self.outside_a_pod(&format!("{SERVE} --tls-cert tls.crt --tls-key tls.key")), &cause);
    }
}

#[test]
fn an_unsupported_algorithm_is_named_wherever_it_is_used() {
    let home = Home::new();
    for (key, name) in
        [(P521, "an ECDSA key on P-521"), ("rsa:1024", "an RSA key of 1024 bits"), ("ed448", "an Ed448 key")]
    {
        home.issue(key);
        home.assert_pair_is_named(name);

        let mut kubeconfig = home.kubeconfig();
        let cluster = json!({"certificate-authority": "tls.crt", "certificate-authority-data": null});
        json_patch::merge(&mut kubeconfig["clusters"][0]["cluster"], &cluster);
        home.write("config", kubeconfig);
        let cause = format!("{name} is unsupported");
        assert_fails(&mut home.command("status --kubeconfig config"), &format!("certificate authority: {cause}"));
        assert_fails(&mut home.outside_a_pod(&format!("{SERVE} --client-ca tls.crt")), &cause);
    }
}

#[test]
fn an_encrypted_key_is_named_in_either_form() {
    let home = Home::new();
    for form in ["pkey", "ec"] {
        home.issue(P256);
        home.openssl(&format!("{form} -in tls.key -aes256 -passout pass:secret -out locked.key"));
        fs::rename(home.path().join("locked.key"), home.path().join("tls.key")).unwrap();
        home.assert_pair_is_named("an encrypted private key");
    }
}

#[test]
fn a_version_1_certificate_is_named() {
    let home = Home::new();
    home.issue(P256);
    // No one command makes version 1 in every release of openssl, so the version field is rewritten.
    home.openssl("x509 -in tls.crt -outform DER -out tls.der");
    let mut der = fs::read(home.path().join("tls.der")).unwrap();
    let field = der.windows(5).position(|bytes| bytes == [0xa0, 3, 2, 1, 2]).unwrap();
    der[field + 4] = 0;
    let body = BASE64_STANDARD.encode(der);
    home.write("tls.crt", format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n"));
    home.assert_pair_is_named("an X.509 v1 certificate");
}

#[test]
fn a_refused_handshake_points_at_the_servers_key() {
    // This is the alert `handshake_failure`, which a server with a P-521 key sends.
    const ALERT: [u8; 7] = [21, 3, 3, 0, 2, 2, 40];
    let home = Home::new();
    home.write("config", home.kubeconfig());
    let server = home.server.try_clone().unwrap();
    thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let answered = client.read_exact(&mut [0]).and_then(|()| client.write_all(&ALERT));
            let _ = answered.and_then(|()| io::copy(&mut client, &mut io::sink()));
        }
    });
    assert_fails(&mut home.command("status --kubeconfig config"), "have an unsupported key or signature");
}
