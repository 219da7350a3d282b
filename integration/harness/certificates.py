"""A throwaway certificate authority."""

import datetime
import ipaddress
import os
import shutil
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LOOPBACK = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
SIGNS_CERTIFICATES = x509.KeyUsage(
    key_cert_sign=True, digital_signature=False, content_commitment=False, key_encipherment=False,
    data_encipherment=False, key_agreement=False, crl_sign=False, encipher_only=False, decipher_only=False)


class Authority:
    def __init__(self, directory: Path, name: str = "authority") -> None:
        self._directory = directory
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        self.file = directory / f"{name}.pem"
        self.file.write_bytes(self._sign(self._name, self._key, x509.BasicConstraints(True, None), days=2))

    def issue(self, name: str, host: str | None = None, days: int = 1) -> Path:
        """A file with a certificate and its key, for loopback or for `host`. It has expired if `days` is negative."""
        key, path = ec.generate_private_key(ec.SECP256R1()), self._directory / f"{name}.pem"
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        hosts = x509.SubjectAlternativeName([x509.DNSName(host)] if host else LOOPBACK)
        path.write_bytes(self._sign(subject, key, hosts, days) + key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        path.chmod(0o600)  # PostgreSQL insists.
        if os.geteuid() == 0:
            shutil.chown(path, "nobody")
        return path

    def _sign(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, extension: x509.ExtensionType,
              days: int) -> bytes:
        now = datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateBuilder(self._name, subject, key.public_key(), x509.random_serial_number(),
                                          now - datetime.timedelta(days=3), now + datetime.timedelta(days=days))
        is_authority = key is self._key
        builder = builder.add_extension(extension, critical=is_authority)
        # Python 3.13 checks strictly, and wants these too.
        builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        builder = builder.add_extension(SIGNS_CERTIFICATES if is_authority else issuer, critical=is_authority)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
