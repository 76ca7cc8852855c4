"""Who may use the server: anyone on this machine, or else only those who have its key."""

import ipaddress
import os
import re

from raybody.errors import RaybodyError

KEY_VARIABLE, ORIGINS_VARIABLE = "RAYBODY_API_KEY", "RAYBODY_ALLOWED_ORIGINS"
_USABLE_KEY = re.compile(r"[!-~]{8,}")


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


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
