"""Who is at each end of an OPC UA connection: the server's pin, our certificate, the password."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from asyncua import ua
from asyncua.client.client import Client
from asyncua.crypto import security_policies as policies
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

from edge_runtime.common.command_line import INSTALLED_STATE
from edge_runtime.common.durable import as_owner_of, write_durably
from edge_runtime.common.errors import UserError
from edge_runtime.site.config import Site
from edge_runtime.sources.source import LinkError

_CERTIFICATE, _PRIVATE_KEY = "opcua-client.der", "opcua-client.key"
_MODES = {
    "none": ua.MessageSecurityMode.None_,
    "sign": ua.MessageSecurityMode.Sign,
    "encrypt": ua.MessageSecurityMode.SignAndEncrypt,
}
# Best first. The standard has withdrawn Basic256 and Basic128Rsa15.
_POLICIES = (
    policies.SecurityPolicyAes256Sha256RsaPss,
    policies.SecurityPolicyAes128Sha256RsaOaep,
    policies.SecurityPolicyBasic256Sha256,
    policies.SecurityPolicyNone,
)


class Security:
    def __init__(self, site: Site) -> None:
        self._site, self._plc = site, site.required_plc()
        plc = self._plc
        self._pin = re.sub(r"[\s:-]", "", plc.server_fingerprint or "").lower()
        self.mode = plc.security or ("encrypt" if self._pin or plc.username else "none")
        self.keep_in(INSTALLED_STATE)
        if not re.fullmatch(r"|[0-9a-f]{40}|[0-9a-f]{64}", self._pin):
            raise UserError(
                f"{site.path}: server_fingerprint must be a SHA-256 or SHA-1 hash. Delete the "
                "line, and `tbm-edge probe` shows the server's."
            )
        if (plc.username is None) != (plc.password_file is None):
            raise UserError(f"{site.path}: give both username and password_file, or neither.")
        if self._pin and self.mode == "none" and not plc.username:
            raise UserError(
                f'{site.path}: with security = "none", server_fingerprint proves nothing. '
                "Delete one of the two."
            )

    def keep_in(self, state_dir: Path) -> None:
        self.certificate_path = state_dir / _CERTIFICATE

    def password(self) -> str | None:
        """Read at each login, so that it is in no record and can change without a restart."""
        if self._plc.password_file is None:
            return None
        path = self._site.resolve(self._plc.password_file)
        with suppress(OSError, UnicodeError):
            if not path.stat().st_mode & 0o077:
                return path.read_text("utf-8-sig").rstrip("\r\n")
        raise LinkError(
            "opcua_file",
            f"{path} must hold the password, in UTF-8, and only the service may read it. Run: "
            f"sudo chown tbm-edge {path}; sudo chmod 600 {path}",
            path=str(path),
        )

    def secure(self, client: Client, endpoints: Sequence[ua.EndpointDescription]) -> None:
        """Anyone on the network could have sent `endpoints`, so nothing weaker is ever taken."""
        url, mode = self._plc.url, _MODES[self.mode]
        offered = {(e.SecurityMode, e.SecurityPolicyUri): e for e in endpoints}
        policy = next((p for p in _POLICIES if (mode, p.URI) in offered), None)
        if policy is None:
            usable = [n for n, m in _MODES.items() if any((m, p.URI) in offered for p in _POLICIES)]
            remedy = (
                f'Set security = "{usable[-1]}" in site.toml, or enable' if usable else "Enable"
            )
            raise LinkError(
                "opcua_security",
                f'The server at {url} does not offer security = "{self.mode}". {remedy} '
                "Basic256Sha256 with Sign & Encrypt on the server.",
                url=url,
                security=self.mode,
            )
        if self.mode == "none" and not self._plc.username:
            return
        if not (chain := offered[mode, policy.URI].ServerCertificate):
            raise self._in_clear()
        theirs = self._pinned(chain)
        if self.mode == "none":
            client.security_policy.peer_certificate = theirs  # the password is encrypted to it
            return
        ours, key = self._identity()
        names = ours.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        chosen = policy(x509.load_der_x509_certificate(theirs), ours, key, mode)
        client.security_policy = chosen  # type: ignore[assignment]
        client.uaclient.set_security(chosen)

    async def log_in(self, client: Client) -> None:
        token = client.server_policy(ua.UserTokenType.UserName).SecurityPolicyUri
        in_clear = self.mode != "encrypt" and token == policies.SecurityPolicyNone.URI
        if self._plc.username and in_clear:
            raise self._in_clear()
        await client.activate_session(self._plc.username, self.password())

    def _in_clear(self) -> LinkError:
        text = (
            f"The server at {self._plc.url} cannot encrypt the login, so none was sent. "
            'Set security = "encrypt", and enable that on the server.'
        )
        return LinkError("opcua_security", text, url=self._plc.url, security=self.mode)

    def _pinned(self, chain: bytes) -> bytes:
        certificate = chain[: 4 + int.from_bytes(chain[2:4])]  # its issuers may follow it
        sha256, sha1 = (hashlib.new(name, certificate).hexdigest() for name in ("sha256", "sha1"))
        if self._pin in (sha256, sha1):
            return certificate
        raise LinkError(
            "opcua_not_pinned",
            f"The server at {self._plc.url} shows a certificate that "
            + ("differs from the one pinned. " if self._pin else "is not pinned yet. ")
            + f"If the server's own tool gives its thumbprint as {sha1}, write "
            f'server_fingerprint = "{sha256}" in site.toml.',
            url=self._plc.url,
            fingerprint=sha256,
        )

    def _identity(self) -> tuple[x509.Certificate, rsa.RSAPrivateKey]:
        path, key_path = self.certificate_path, self.certificate_path.with_name(_PRIVATE_KEY)
        with suppress(OSError, ValueError, TypeError):
            if not path.exists():
                _make_identity(path, key_path)
            key = serialization.load_pem_private_key(key_path.read_bytes(), None)
            if isinstance(key, rsa.RSAPrivateKey):
                return x509.load_der_x509_certificate(path.read_bytes()), key
        raise LinkError(
            "opcua_file",
            f"{path} and its key cannot be read or made. Run this with sudo. If they are "
            "damaged, delete both, and have the server trust the new certificate.",
            path=str(path),
        )


def _make_identity(certificate_path: Path, key_path: Path) -> None:
    """Its dates are wide, since neither this PC's clock nor the PLC's need be right."""
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "tbm-edge")])
    places = [
        x509.UniformResourceIdentifier(f"urn:tbm-edge:{secrets.token_hex(8)}"),
        x509.DNSName("tbm-edge"),
    ]
    # Signing, non-repudiation, key and data encipherment, and signing itself (OPC 10000-6, 6.2.2).
    uses = x509.KeyUsage(True, True, True, True, False, True, False, False, False)
    purposes = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
    public = key.public_key()
    certificate = (
        x509.CertificateBuilder(name, name, public, x509.random_serial_number())
        .not_valid_before(datetime(1990, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(2089, 1, 1, tzinfo=UTC))
        .add_extension(x509.SubjectAlternativeName(places), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(uses, critical=True)
        .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(public), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    der = certificate.public_bytes(serialization.Encoding.DER)
    with as_owner_of(key_path.parent):
        write_durably(key_path, pem, mode=0o600)
        write_durably(certificate_path, der)
