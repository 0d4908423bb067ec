"""A certificate authority for one run. Its key is never stored, so it signs one certificate, at the start."""

import ssl
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, folder: Path, hostnames: Iterable[str] = ()) -> None:
        """The certificate is for loopback and for `hostnames`."""
        ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
        signing_only = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        ca = (
            _certificate("authority", ca_key, ca_key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signing_only, critical=True)
        )
        names = x509.SubjectAlternativeName(
            [x509.IPAddress(ip_address("127.0.0.1")), *map(x509.DNSName, ["localhost", *hostnames])]
        )
        leaf = _certificate("service", key, ca_key).add_extension(names, critical=False)
        contents = {
            "lab_ca": ca.sign(ca_key, hashes.SHA256()).public_bytes(_PEM),
            "tls_cert": leaf.sign(ca_key, hashes.SHA256()).public_bytes(_PEM),
            "tls_key": key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        }
        self.paths = {name: str(folder / f"{name}.pem") for name in contents}
        for name, content in contents.items():
            Path(self.paths[name]).write_bytes(content)

        self.client = ssl.create_default_context(cafile=self.paths["lab_ca"])
        self.server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.load_cert_chain(self.paths["tls_cert"], self.paths["tls_key"])
        # HTTP/1 is preferred, since the proxy does not know whether the callee speaks HTTP/2.
        self.server.set_alpn_protocols(["http/1.1", "h2"])


def _certificate(
    role: str, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN=cyberlab {role}"))
        .issuer_name(x509.Name.from_rfc4514_string("CN=cyberlab authority"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=7))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
