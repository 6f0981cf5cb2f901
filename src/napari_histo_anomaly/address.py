"""Where a slide is: a path, or the URL of a file or of a DICOMweb series."""

from __future__ import annotations

import hashlib
import os
import re
from os import PathLike
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.storage import as_on_disk

MAX_URL_CHARACTERS = 16_000
_PORTS = {"https": 443, "http": 80, "s3": None}
# `Path` drops one of the two slashes, on Windows turns the other round, and may put the working folder in front.
_URL = re.compile(r"""[\s"'<]*(?:.*?[/\\])??([a-z][a-z0-9+.-]+):([/\\]+)(.*?)[\s"'>]*""", re.IGNORECASE | re.DOTALL)
_DICOMWEB = re.compile(r"(https?://.*?)/studies/(\d+(?:\.\d+)+)(?:/series/(\d+(?:\.\d+)+))?(?:/instances/[\d.]+)?")
_NAMES_A_SLIDE = re.compile(r"\.(svs|\w*tiff?|btf|tf[28]|zarr|zip|ozx|\d+)(/\d+)?$", re.IGNORECASE)
_SIGNS = re.compile(r"x-amz-|x-goog-|sig|token|secret|auth|expir|policy|key|access|^s(k\w+|[a-z]|[ipr][prt])$", re.I)
_MARK = re.compile(r"[0-9a-f]{8}")

_given: dict[str, Url] = {}
"""The URLs that this process was given with a query or a password, by their stored form."""


class DicomWebAddress(NamedTuple):
    """The parts of the URL of a study or a series in a DICOMweb archive."""

    service: str
    """The URL before `/studies`."""
    study: str
    series: str | None


class Url:
    """The address of something on a server, which is a remote slide's `path`.

    It is printed, compared and stored without its query and password. It has those members of `Path` that the
    program asks of a slide's address, and none of them makes a request. Make one with `address_of`.

    Attributes
    ----------
    origin : str
        The scheme, the host and any unusual port, or `s3://` and the bucket.
    route : str
        The path on the server, from its first slash.
    query, login : str
        The secrets, which only `web` reads. A login is `user:password`.

    Examples
    --------
    >>> from napari_histo_anomaly.address import address_of
    >>> url = address_of("https://slides.example/2024/node.svs?token=secret")
    >>> print(url, url.name)
    https://slides.example/2024/node.svs node.svs
    """

    __slots__ = ("_mark", "login", "origin", "query", "route")

    def __init__(self, origin: str, route: str = "", query: str = "", login: str = "", mark: str = "") -> None:
        self.origin = origin
        self.route = route
        self.query, self.login = query, login
        self._mark = mark
        """What tells it from other addresses with the same route: a hash of the query, or a DICOMweb series' name."""

    @property
    def is_s3(self) -> bool:
        return self.origin.startswith("s3:")

    @property
    def dicomweb(self) -> DicomWebAddress | None:
        """The parts of an address that ends in `/studies/UID` or `/studies/UID/series/UID`."""
        match = _DICOMWEB.fullmatch(self.origin + self.route)
        return DicomWebAddress(*match.groups()) if match else None

    @property
    def name(self) -> str:
        """The last part of the address, in letters that any system allows in a file's name."""
        if self.dicomweb and self._mark:
            return self._mark
        last = (self.origin + self.route).rpartition("/")[2]
        name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", last if self.is_s3 else unquote(last))
        return f"{self._mark}-{name}" if self._mark else name

    @property
    def suffix(self) -> str:
        return "" if self.dicomweb else PurePosixPath(self.name).suffix

    @property
    def stem(self) -> str:
        return self.name.removesuffix(self.suffix)

    @property
    def parent(self) -> PurePath:
        """The host and folders that lead to it, as a path whose names can be read and compared, but not opened."""
        scheme, _, host = self.origin.partition("://")
        return PureWindowsPath(f"//{host}/{scheme}/", *unquote(self.route).split("/")[:-1])

    def absolute(self) -> Url:
        return self

    resolve = absolute

    def exists(self) -> bool:
        """Return True, since only a request could tell."""
        return True

    def is_dir(self) -> bool:
        return False

    def __truediv__(self, below: str) -> Url:
        """Return an address below this one, with the same secrets."""
        route = f"{self.route}/{below if self.is_s3 else quote(below)}"
        return Url(self.origin, route, self.query, self.login, self._mark)

    def beside(self, route: str, name: str = "") -> Url:
        """Make another address on this server, with the same secrets. A DICOMweb series can have a name, after a #."""
        url = Url(self.origin, route, self.query, self.login, _as_name(name))
        if url.query or url.login:
            _given[str(url)] = url
        return url

    def __str__(self) -> str:
        return self.origin + self.route + (f"#{self._mark}" if self._mark else "")

    def __repr__(self) -> str:
        return f"Url({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Url) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


Address = Path | Url
AddressLike = str | PathLike[str] | Url


def is_url(place: AddressLike) -> bool:
    """Tell whether a place is written like a URL, and is not the name of an existing file."""
    return isinstance(place, Url) or (bool(_URL.fullmatch(os.fspath(place))) and not os.path.lexists(place))


def address_of(place: AddressLike) -> Address:
    """Read a path, or an `https://`, `http://` or `s3://` URL, as the user gave it."""
    if isinstance(place, Url):
        return place
    if not is_url(place) or not (match := _URL.fullmatch(os.fspath(place))):
        return Path(place)
    scheme, rest = match[1].lower(), match[3].replace("\\", "/") if "\\" in match[2] else match[3]
    # A text that is not understood may hold a password anywhere, so these messages do not repeat it.
    if scheme not in _PORTS:
        raise SlideError(f"{scheme}:// addresses are not read. Give a path, or an https://, http:// or s3:// address.")
    if len(rest) > MAX_URL_CHARACTERS:
        raise SlideError(f"The address is longer than {MAX_URL_CHARACTERS:,} characters. Copy it again.")
    url = _s3_url(rest) if scheme == "s3" else _web_url(scheme, rest)
    if url.query or url.login:
        _given[str(url)] = url
    return url


def recorded_address(place: AddressLike) -> Address:
    """Read an address that this program stored. It gets back any secrets that this process was given with it."""
    try:
        address = address_of(place)
    except SlideError:  # a folder's name ends in a colon
        return Path(str(place))
    except TypeError as error:
        raise ValueError("the address is no text") from error
    return _given.get(str(address), address) if isinstance(address, Url) else address


def found_again(place: str) -> Address:
    """Read a stored address as `recorded_address` does, although its accents may now be encoded differently."""
    return address if isinstance(address := recorded_address(place), Url) else as_on_disk(address)


def is_on_disk(address: Address) -> bool:
    return isinstance(address, Path) and os.access(address, os.R_OK)


def name_of(address: Address) -> str:
    """Return a slide's name, even if its path was recorded on another system."""
    return address.name if isinstance(address, Url) else PureWindowsPath(address).name  # it splits at either slash


def origin_of(url: str) -> str:
    """Return the scheme, host and port of an HTTP URL, in one spelling. Raise ValueError if there is no host."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[\s\\]", parts.netloc):
        raise ValueError("no host")
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname.encode("idna").decode()
    return f"{parts.scheme}://{host}" + ("" if parts.port in (None, _PORTS[parts.scheme]) else f":{parts.port}")


def _s3_url(rest: str) -> Url:
    bucket, slash, key = rest.rstrip("/").partition("/")
    if not re.fullmatch(r"[\w.-]+", bucket) or "?" in key:
        raise SlideError("Write an S3 address as s3://BUCKET/KEY, without a query, a port or a password.")
    return Url(f"s3://{bucket}", slash + key)


def _web_url(scheme: str, rest: str) -> Url:
    try:
        parts, origin = urlsplit(f"{scheme}://{rest}"), origin_of(f"{scheme}://{rest}")
    except ValueError:
        raise SlideError(
            f"The {scheme}:// address has no valid host and port. In a password, write / as %2F, ? as %3F and # as %23."
        ) from None
    route = quote(parts.path, safe="/%:@!$&'()*+,;=", errors="replace").rstrip("/")
    mark = _mark_of(route, parts.query) if parts.query else parts.fragment * bool(_MARK.fullmatch(parts.fragment))
    if _DICOMWEB.fullmatch(origin + route):
        mark = parts.fragment if parts.fragment == _as_name(parts.fragment) else ""
    return Url(origin, route, parts.query, unquote(parts.netloc.rpartition("@")[0]), mark)


def _as_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text[:64]).strip("-")


def _mark_of(route: str, query: str) -> str:
    """Hash a query, to tell `download?id=1` from `download?id=2` without storing it.

    Where the route names a slide, the fields of a signature are left out, so a link that is signed anew keeps its
    address.
    """
    fields = query.split("&")
    if _NAMES_A_SLIDE.search(route):
        fields = [field for field in fields if not _SIGNS.search(field.partition("=")[0])]
    return hashlib.sha256(ascii(sorted(fields)).encode()).hexdigest()[:8] if fields else ""
