"""Which addresses a webhook may call: only those on a host that the operator lists."""

from collections.abc import Sequence

import httpx

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_DEFAULT_PORTS = {"https": 443, "http": 80}


def why_refused(address: str, listed_hosts: Sequence[str]) -> str | None:
    """It reads the address with the parser that will send to it, so the two cannot disagree on the host."""
    try:
        url = httpx.URL(address)
        is_usable = url.scheme in _DEFAULT_PORTS and url.host and 0 < (url.port or 1) < 2**16
    except (httpx.InvalidURL, ValueError):
        is_usable = False
    if not is_usable:
        return "give an address like https://hooks.example.org/path"
    if url.userinfo:
        return "leave out the user name and password. The signature tells the receiver who is calling"
    matches = [entry for entry in listed_hosts if _covers(entry, url)]
    if not matches:
        return "this host is not among those that the operator lists in NEUROCOURSE_WEBHOOK_HOSTS"
    may_be_plain = url.host in _LOOPBACK or any(entry.startswith("http://") for entry in matches)
    if url.scheme == "http" and not may_be_plain:
        return "use https, or have the operator list this host with http:// before it"
    return None


def _covers(entry: str, url: httpx.URL) -> bool:
    """`entry` is `host` or `host:port`, perhaps after a scheme."""
    try:
        # Under a scheme with no default port, a stated port is always kept.
        listed = httpx.URL(f"listed://{entry.rpartition('://')[2]}")
    except httpx.InvalidURL:
        return False
    return listed.raw_host == url.raw_host and listed.port in (None, url.port or _DEFAULT_PORTS[url.scheme])
