"""The user's token for a server, and the certificates that the user trusts."""

import base64
import os
import re
import ssl
from contextlib import suppress
from functools import cache

import certifi

from napari_histo_anomaly.address import Url, origin_of
from napari_histo_anomaly.errors import ServerError

TOKENS = "HISTO_ANOMALY_TOKENS"
KEYRING_SERVICE = "histo-anomaly"
CA_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE")


def authorization_for(url: Url) -> str | None:
    """Make the Authorization header for a URL's server, or return None if the user has given no token.

    The token comes from the URL, the environment or the keyring. One with a colon is a user's name and password.
    """
    if not (token := (url.login or _from_environment(url.origin) or _from_keyring(url.origin)).strip()):
        return None
    if url.login or ":" in token:
        return "Basic " + base64.b64encode((token if ":" in token else f"{token}:").encode()).decode()
    if not re.fullmatch(r"[!-~]+", token := token.removeprefix("Bearer ")):
        raise ServerError(f"The token for {url.origin} holds spaces or letters that no token has. Copy it again.")
    return f"Bearer {token}"


def how_to_give_token(origin: str) -> str:
    return f'Set {TOKENS} to "{origin}=TOKEN", or run "keyring set {KEYRING_SERVICE} {origin}"'


def trusted_certificates() -> ssl.SSLContext:
    """Return a context that trusts the system's authorities, Mozilla's, and the files named in `CA_BUNDLES`."""
    return _context(tuple(filter(None, map(os.environ.get, CA_BUNDLES))))


@cache
def _context(bundles: tuple[str, ...]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for bundle in (certifi.where(), *bundles):
        try:
            context.load_verify_locations(bundle)
        except OSError as error:
            raise ServerError(f"Cannot read the certificates in {bundle}. Name a file in PEM format.") from error
    return context


def _from_environment(origin: str) -> str:
    for entry in os.environ.get(TOKENS, "").split():
        server, _, token = entry.partition("=")
        with suppress(ValueError):
            # A bare host means https, so that a token travels unencrypted only if the user has said so.
            if origin_of(server if "://" in server else f"https://{server}") == origin and token:
                return token
            if token:
                continue
        raise ServerError(f'Write {TOKENS} as "https://HOST=TOKEN", with a space between servers.')
    return ""


def _from_keyring(origin: str) -> str:
    import keyring  # slow to import

    with suppress(Exception):  # a computer may have no keyring, and each kind fails in its own way
        return keyring.get_password(KEYRING_SERVICE, origin) or ""
    return ""
