"""The files at and below a URL, as an fsspec file system.

fsspec's own for HTTP takes any failure for an absent file, and does not notice a file that changes. So this one makes
its requests through a `WebSession`.
"""

import errno
import re
from typing import Any

from fsspec import AbstractFileSystem
from requests import Response

from napari_histo_anomaly.address import Url
from napari_histo_anomaly.errors import AccessError, ServerError
from napari_histo_anomaly.web.credentials import how_to_give_token
from napari_histo_anomaly.web.session import WebSession, is_part


class WebFiles(AbstractFileSystem):
    """The files at and below a URL, on an HTTP server.

    A path counts from the URL, so "" is the URL's own file. Only HTTP 404 and 410 raise `FileNotFoundError`.
    """

    cachable = False

    def __init__(self, url: Url, session: WebSession | None = None) -> None:
        super().__init__()
        self.url, self.session = url, session or WebSession(url)
        self.known_sizes: dict[str, int | None] = {}
        """The size of each file that the server has answered for, or None if the file is absent."""
        self.absent_answers = 0
        self._tags: dict[str, str] = {}

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        """Fetch a file's bytes, or those from `start` to before `end`. A negative `start` counts from its end."""
        span = {}
        if start is not None:
            span["Range"] = f"bytes={start}" if start < 0 else f"bytes={start}-{'' if end is None else end - 1}"
        response = self._ask("GET", path, span)
        if response.status_code == 416:  # it starts after the file's end
            if self.known_sizes.get(path):
                raise self.changed()
            self.known_sizes[path] = 0
            return b""
        if not is_part(response):
            self._note(path, response, len(response.content))
            return response.content
        sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
        if sent:
            self._note(path, response, size := int(sent[2]))
            wanted = range(size)[start:end]
            if (int(sent[1]), len(response.content)) == (wanted.start, len(wanted)):
                return response.content
        raise ServerError(f"The server of {self.url} sends other bytes than it is asked for. Download the slide.")

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        """Ask for a file's size. If the server does not state it, the whole file is fetched."""
        response = self._ask("HEAD", path, {}, also=(405, 501))
        if response.ok and (length := response.headers.get("Content-Length", "")).isdecimal() and int(length):
            self._note(path, response, int(length))
        else:
            self.cat_file(path)
        return {"name": path, "size": self.known_sizes[path], "type": "file"}

    def listing(self, folder: str) -> list[str] | None:
        """List all files below a folder, relative to it. Return None if the server does not list them."""
        return None

    def changed(self) -> ServerError:
        return ServerError(f"{self.url} has changed on its server, or has gone, since it was opened. Open it again.")

    def close(self) -> None:
        self.session.close()

    def _link(self, path: str) -> str:
        url = self.url / path if path else self.url
        return url.origin + url.route

    def _ask(self, method: str, path: str, headers: dict[str, str], also: tuple[int, ...] = ()) -> Response:
        """Make a request for a file, and raise unless it succeeds or its status is among those in `also`."""
        # Lengths and ranges have to count the file's own bytes.
        response = self.session.request(method, self._link(path), headers=headers | {"Accept-Encoding": "identity"})
        if response.status_code in (404, 410):
            self.absent_answers += 1
            if self.known_sizes.setdefault(path, None) is not None:
                raise self.changed()
            raise FileNotFoundError(errno.ENOENT, "the server has no such file")
        if response.status_code not in (200, 206, 416, *also):
            raise ServerError(f"The server of {self.url} answers with HTTP {response.status_code}. Check the address.")
        if response.status_code == 200 and response.headers.get("Content-Type", "").startswith("text/html"):
            raise AccessError(
                f"{self.url} gives a web page, such as one to log in, in place of a slide. Give the address of the "
                f"file itself. If it needs a token: {how_to_give_token(self.url.origin)}."
            )
        return response

    def _note(self, path: str, response: Response, size: int) -> None:
        """Record a file's size and version, and raise if either has changed.

        Bytes of two versions of a file would look like damage, or like other tissue.
        """
        tag = response.headers.get("ETag") or response.headers.get("Last-Modified", "")
        if self.known_sizes.setdefault(path, size) != size or (tag and self._tags.setdefault(path, tag) != tag):
            raise self.changed()
