"""Why a connection failed, where TLS is the cause. gRPC reports that only in its error's text."""

import re
from typing import NamedTuple

# Waiting cures none of these.
_CERTAIN = {
    "CERTIFICATE_VERIFY_FAILED": (
        "the server's TLS certificate is not trusted: check that it has not expired, "
        "and that ca= names the authority that signed it"
    ),
    "Hostname Verification|is not in peer certificate": (
        "the server's TLS certificate is not for this address: use a name that it lists"
    ),
    "WRONG_VERSION_NUMBER": "the server does not speak TLS: leave out ca=, cert= and key=",
    "Failed to create security handshaker|Empty update": (
        "TLS cannot use ca, cert or key: one is damaged, or the key is not the certificate's"
    ),
}
# A server gives no reason when it turns a client away, and one that is stopping looks the same.
_HUNG_UP = "last error: .*(Socket closed|reset by peer|Broken pipe|End of TCP stream)"


class Cause(NamedTuple):
    text: str
    certain: bool


class Handshake(NamedTuple):
    """What this client offers a server."""

    tls: bool
    certificate: bool

    def explain(self, failure: str) -> Cause | None:
        for pattern, text in _CERTAIN.items():
            if self.tls and re.search(pattern, failure):
                return Cause(text, certain=True)
        if not re.search(_HUNG_UP, failure):
            return None
        if not self.tls:
            guess = "it may require TLS: pass ca="
        elif not self.certificate:
            guess = "it may require a TLS client certificate: pass cert= and key="
        else:
            guess = "it may not trust this TLS client certificate: check its --tls-client-ca"
        return Cause(f"the server closes each connection, so {guess}", certain=False)
