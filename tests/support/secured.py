"""The certificates and tokens of a secured server, and of clients that it should refuse."""

import grpc

from support.certificates import Authority

USER, ADMIN, WRONG = "user-7f3a9c2e51d8", "admin-b64e0d19aa37", "wrong-05c1e8f4d2b6"


def bearer(token):
    return [("authorization", f"Bearer {token}")]


class Secrets:
    def __init__(self, folder):
        self.authority, self.stranger = Authority(folder, "ours"), Authority(folder, "theirs")
        self.ca = self.authority.cert
        self.server = self.authority.issue("server")
        self.misnamed_server = self.authority.issue("misnamed", valid_for="DNS:elsewhere.test")
        self.client = self.authority.issue("client")
        self.untrusted = self.stranger.issue("untrusted")
        self.tokens = folder / "tokens"
        self.tokens.write_text(f"{USER}\n{ADMIN} admin\n")

        self.token_flags = ("--token-file", self.tokens)
        self.tls_flags = tls_flags(self.server)
        self.mutual_flags = (*self.tls_flags, "--tls-client-ca", self.ca)


def tls_flags(identity):
    return ("--tls-cert", identity.cert, "--tls-key", identity.key)


def credentials(ca, identity=None):
    """For a bare stub."""
    files = (ca, identity.key, identity.cert) if identity else (ca,)
    return grpc.ssl_channel_credentials(*(file.read_bytes() for file in files))
