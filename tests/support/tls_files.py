"""Replaces a client's TLS files while it runs."""

from support.certificates import Authority
from support.secured import tls_flags


def install(link, authority, identity):
    """Swaps a link to a folder, as Kubernetes does. Returns the arguments for `connect`."""
    folder = link.with_name(identity.cert.stem)
    folder.mkdir()
    files = {"ca": authority.cert, **identity._asdict()}
    for name, file in files.items():
        (folder / name).write_bytes(file.read_bytes())
    link.with_suffix(".new").symlink_to(folder)
    link.with_suffix(".new").replace(link)
    return {name: link / name for name in files}


def install_new_authority(folder, name):
    """Returns the flags of a server that trusts only it, and the arguments for `connect`."""
    authority = Authority(folder, name)
    files = install(folder / "tls", authority, authority.issue("client"))
    return (*tls_flags(authority.issue("server")), "--tls-client-ca", authority.cert), files
