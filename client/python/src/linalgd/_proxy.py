"""Whether gRPC reaches an address through an HTTP proxy. gRPC decides, but does not say."""

import ipaddress
import os
import re

from linalgd import _errors


def is_local(address: str) -> bool:
    """A proxy would take such an address for one of its own machine's."""
    if address.startswith(("unix:", "unix-abstract:")):
        return True
    host = _host(address).rstrip(".")
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    ip = getattr(ip, "ipv4_mapped", None) or ip
    return ip.is_loopback or ip.is_unspecified


def proxy_for(address: str) -> str | None:
    """Names the proxy for an error's text, without its user and password."""
    variable, url = _first_set("grpc_proxy", "https_proxy", "http_proxy")
    parts = re.fullmatch(r"http://([^/?#]+)(.*)", url)
    if not parts or is_local(address) or _is_exempt(_host(address)):
        return None
    if "@" in parts[2]:
        # gRPC would look up the start of the password as a host, and quote it in its errors.
        message = f"{variable} has a user or password with /, ? or #; percent-encode them"
        raise _errors.invalid("BAD_REQUEST", message)
    return f"the proxy {parts[1].rpartition('@')[2]} (from {variable})"


def describe(address: str) -> str:
    proxy = proxy_for(address)
    return f"{address} through {proxy}" if proxy else address


def _is_exempt(host: str) -> bool:
    _, listed = _first_set("no_grpc_proxy", "no_proxy")
    entries = [entry.strip().lower().lstrip(".") for entry in listed.split(",")]
    return any(f".{host}".endswith(f".{entry}") or _in_network(host, entry) for entry in entries)


def _in_network(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False


def _host(address: str) -> str:
    host = re.sub(r"^(dns|ipv4|ipv6):(//[^/]*/)?", "", address.rpartition(":")[0])
    return host.strip("[]").lower()


def _first_set(*variables: str) -> tuple[str, str]:
    return next(((name, os.environ[name]) for name in variables if name in os.environ), ("", ""))
