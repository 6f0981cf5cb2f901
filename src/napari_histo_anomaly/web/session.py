"""The one way to a server: with its token, checked certificates, time-outs, retries and safe redirects."""

import logging
import os
import re
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cached_property
from typing import Any

import requests
from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter

from napari_histo_anomaly.address import Url, origin_of
from napari_histo_anomaly.errors import AccessError, ConnectionLostError, ServerError
from napari_histo_anomaly.web.credentials import authorization_for, how_to_give_token, trusted_certificates

PATIENCE = "HISTO_ANOMALY_TIMEOUT"
DEFAULT_PATIENCE_S = 30
PAUSES = (0.005, 0.015, 0.04, 0.1, 0.2)
"""The pause before each further try, as a share of the patience."""
CONNECTIONS = 32
MAX_REDIRECTS = 10
TRY_AGAIN = frozenset({408, 425, 429, 500, 502, 503, 504})
_POLL_S = 0.1
_HURRIED_S = 2
_UNTRUSTED = "its certificate is not trusted"

_hurry = threading.Event()


class WebSession(requests.Session):
    """A `requests` session for the server of one URL, which any number of threads may use.

    Ask it for URLs without secrets. It adds the token and the query of `url` as a request leaves, and only for that
    server, so that no response or error holds them. An answer arrives whole, or `ConnectionLostError` is raised once
    the retries are spent. 401 and 403 raise `AccessError`, and other statuses are the caller's. `close` ends all waits.
    """

    def __init__(self, url: Url) -> None:
        super().__init__()
        self.url = url
        self._patience_s = _patience_s()
        self._closed = threading.Event()
        self.mount("http://", HTTPAdapter(pool_maxsize=CONNECTIONS, pool_block=True))
        self.mount("https://", _TrustingAdapter(pool_maxsize=CONNECTIONS, pool_block=True))

    def send(self, request: PreparedRequest, **options: Any) -> Response:
        # A socket's wait cannot be broken off, so it is left to a thread that need not end before the program does.
        answer = in_background(lambda: self._retried(request))
        patient_until = time.monotonic() + _HURRIED_S
        while not wait([answer], _POLL_S).done:
            self._check_open()
            if _hurry.is_set() and time.monotonic() > patient_until:
                raise ConnectionLostError(f"The program ended while it waited for {self.url}.")
        return answer.result()

    def close(self) -> None:
        self._closed.set()
        super().close()

    def sign(self, request: PreparedRequest) -> None:
        """Add the credentials to a request that goes to their own server."""
        if self._authorization:
            request.headers["Authorization"] = self._authorization

    def is_own(self, url: str) -> bool:
        """Tell whether a URL is on this session's server, and so may get its secrets."""
        return origin_of(url) in (self.url.origin, self.url.origin.replace("http:", "https:"))

    def refusal(self, response: Response) -> AccessError:
        """Make the error for HTTP 401 or 403, which says how to get access."""
        if self.url.query:
            way_out = "If the link is signed, it may have expired: get a new one"
        else:
            token = "The token or password was not accepted. " * bool(self._authorization)
            way_out = f"{token}{how_to_give_token(self.url.origin)}. A signed link is not stored, so give it again"
        return AccessError(f"The server refuses access to {self.url} (HTTP {response.status_code}). {way_out}.")

    @cached_property
    def _authorization(self) -> str | None:
        return authorization_for(self.url)

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise ServerError(f"{self.url} has been closed. Open it again.")

    def _retried(self, request: PreparedRequest) -> Response:
        """Send a request until it is answered, or the tries or the patience are spent."""
        deadline = time.monotonic() + self._patience_s
        can_repeat = isinstance(request.body, bytes | str | None)
        for share in (*PAUSES * can_repeat, None):
            self._check_open()
            # The libraries' errors spell out the query, so none of them is passed on, even as a cause.
            try:
                response = self._followed(request)
            except (OSError, ValueError) as error:
                failure, asked_s = _explained(error), 0
            else:
                if response.status_code in (401, 403):
                    raise self.refusal(response)
                if response.status_code not in TRY_AGAIN:
                    return response
                failure = f"it answers with HTTP {response.status_code}"
                asked_s = int(after) if (after := response.headers.get("Retry-After", "")).isdecimal() else 0
            if failure == _UNTRUSTED:
                raise ServerError(
                    f"The certificate of the server of {self.url} is not trusted, is for another name or has expired. "
                    "If your institution issues its own, set SSL_CERT_FILE to the file of its authority."
                )
            if share is None or time.monotonic() + (pause_s := max(share * self._patience_s, asked_s)) > deadline:
                break
            self._closed.wait(pause_s)
        raise ConnectionLostError(
            f"Cannot reach the server of {self.url}: {failure}. Check the address and the connection, and try again. "
            "A scan goes on where it stopped."
        )

    def _followed(self, plain: PreparedRequest) -> Response:
        """Send a request with the URL's query, and follow its redirects, but none from HTTPS to HTTP."""
        target = str(plain.url)
        if self.url.query and self.is_own(target):
            target += ("&" if "?" in target else "?") + requests.utils.requote_uri(self.url.query)
        for _ in range(MAX_REDIRECTS):
            response = self._sent(plain, target)
            if not (response.next and response.next.url):
                response.request, response.url = plain, str(plain.url)
                return response
            if target.startswith("https:") and not response.next.url.startswith("https:"):
                raise ServerError(f"{self.url} redirects to an address that is not encrypted. Ask for a direct link.")
            target = response.next.url
        raise ServerError(f"{self.url} redirects more than {MAX_REDIRECTS} times. Ask for a direct link.")

    def _sent(self, plain: PreparedRequest, target: str) -> Response:
        """Send a request once, to `target`. Only the session's own server gets the secrets."""
        request = plain.copy()
        request.url = target
        if self.is_own(target):
            self.sign(request)
        else:
            request.url = _without(self.url.query, target)
            for header in "Authorization", "Cookie":
                request.headers.pop(header, None)
        with super().send(request, allow_redirects=False, stream=True, timeout=self._patience_s / 2) as response:
            if _ignores_range(request, response):
                raise ServerError(
                    f"The server of {self.url} does not send parts of a file (HTTP Range requests). Download the "
                    "slide, or put it on a server that does."
                )
            _ = response.content  # read here, where a connection that breaks is still retried
        return response


class _TrustingAdapter(HTTPAdapter):
    """An adapter that checks every server against `trusted_certificates`."""

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, True, cert)
        return host, {"ssl_context": trusted_certificates(), "cert_reqs": "CERT_REQUIRED"}

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """Do nothing: the context has the certificates, and `requests` would load its own for each connection."""


def in_background(job: Callable[[], Any]) -> Future:
    """Run a job on a thread of its own, which does not keep the program from ending."""
    future: Future = Future()

    def run() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="web", daemon=True).start()
    return future


def hurry() -> None:
    """Stop waiting for slow servers, because the program is ending.

    What is left to do, such as an export, goes on only while its server answers at once.
    """
    _hurry.set()
    in_background(lambda: time.sleep(5 * _HURRIED_S)).add_done_callback(lambda _: _hurry.clear())  # a script may go on


def _explained(error: BaseException) -> str:
    """Say why a request failed, in words that hold nothing of its address."""
    causes = [error]
    while cause := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(cause)
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
        return _UNTRUSTED
    if any(isinstance(cause, TimeoutError | requests.Timeout) for cause in causes):
        return "it does not answer in time"
    return getattr(causes[-1], "strerror", None) or "the connection broke off"


def is_part(response: Response) -> bool:
    """Tell whether an answer holds a range of a file. rclone's S3 server sends one with the status 200."""
    return response.status_code == 206 or "Content-Range" in response.headers


def _ignores_range(request: PreparedRequest, response: Response) -> bool:
    """Tell whether a whole file is on its way in place of a part. A small one, or a page to log in, may come."""
    if response.status_code != 200 or is_part(response) or not (asked := str(request.headers.get("Range", ""))):
        return False
    whole, length = re.fullmatch(r"bytes=(?:0-(\d+)|-(\d+))", asked), response.headers.get("Content-Length")
    is_page = response.headers.get("Content-Type", "").startswith("text/html")
    return not (is_page or (whole and length and int(length) <= int(whole[2] or int(whole[1]) + 1)))


def _without(query: str, target: str) -> str:
    """Remove the secret `query` from a redirect's address. A server may have copied it into that of another."""
    place, _, fields = target.partition("?")
    secret = set(requests.utils.unquote(query).split("&"))
    if not query or not secret <= set(requests.utils.unquote(fields).split("&")):
        return target
    kept = [field for field in fields.split("&") if requests.utils.unquote(field) not in secret]
    return f"{place}?{'&'.join(kept)}" if kept else place


def _patience_s() -> float:
    text = os.environ.get(PATIENCE, "").strip() or str(DEFAULT_PATIENCE_S)
    if not re.fullmatch(r"\d{1,4}(\.\d+)?", text) or not float(text):
        raise ServerError(f'{PATIENCE} is "{text}". Give a number of seconds, above 0 and under 10,000.')
    return float(text)


def _drop_queries(record: logging.LogRecord) -> bool:
    record.msg, record.args, record.exc_info = re.sub(r"\?\S+", "", record.getMessage()), (), None
    return True


for _name in "urllib3.connectionpool", "urllib3.connection":  # they log the address of each request
    logging.getLogger(_name).addFilter(_drop_queries)
