"""Who may use the server: programs on this machine, or else only those who have its key."""

import ipaddress
import os
import re

from raybody.errors import RaybodyError

KEY_VARIABLE, ORIGINS_VARIABLE = "RAYBODY_API_KEY", "RAYBODY_ALLOWED_ORIGINS"
_USABLE_KEY = re.compile(r"[!-~]{8,}")
_HOST_HEADER = re.compile(r"\[?(?P<name>.*?)\]?(:\d+)?")


def api_key() -> str | None:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if key and not _USABLE_KEY.fullmatch(key):
        raise RaybodyError(
            f"{KEY_VARIABLE} must have 8 or more ASCII characters, and no spaces. "
            "Make one with `openssl rand -hex 24`."
        )
    return key or None


def allowed_origins() -> list[str]:
    """The sites whose pages may call the server."""
    typed = os.environ.get(ORIGINS_VARIABLE, "").lower().replace(",", " ").split()
    return [origin.rstrip("/") for origin in typed]


def key_for(host: str) -> str | None:
    """The key of a server that listens on `host`. Only loopback may do without one."""
    if (key := api_key()) is None and not _is_loopback(host):
        raise RaybodyError(
            f"Other machines can reach {host or 'every address'}, so the server needs an API key. "
            f"Set {KEY_VARIABLE}, or listen on 127.0.0.1."
        )
    return key


def why_not_local(host: str | None, origin: str | None) -> str | None:
    """Why a server with no key refuses a request with these headers, if it does.

    Any web page can make the user's browser post to loopback, which then names the page in
    `Origin`. A page whose own name is made to resolve to loopback shows in `Host`.
    """
    if host is not None:
        parts = _HOST_HEADER.fullmatch(host.lower())
        if not (parts and _is_loopback(parts["name"])):
            return (
                f"A server with no API key answers only as localhost or 127.0.0.1, not as {host}. "
                f"Use one of those, or set {KEY_VARIABLE}."
            )
    welcome = {f"http://{host}".lower(), f"https://{host}".lower(), *allowed_origins()}
    if origin is not None and welcome.isdisjoint((origin.lower(), "*")):
        return f"Pages of {origin} may not call this server. Name the site in {ORIGINS_VARIABLE}."
    return None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
