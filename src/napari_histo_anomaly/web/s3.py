"""S3, and the stores that speak its protocol. botocore finds the endpoint and signs, and a `WebSession` sends."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote, unquote_plus, urlencode
from xml.etree import ElementTree

import botocore.session
import fsspec.config
from botocore import UNSIGNED
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from requests import PreparedRequest, Response

from napari_histo_anomaly.address import Url, origin_of
from napari_histo_anomaly.errors import AccessError
from napari_histo_anomaly.web.files import WebFiles
from napari_histo_anomaly.web.session import WebSession

_BUCKET = "s3://bucket"
"""A stand-in for the bucket's endpoint, which is known only as a request leaves. `requests` leaves it as it is."""


class S3Files(WebFiles):
    """The objects at and below an `s3://` URL. Unlike a plain server, a bucket can list them."""

    def __init__(self, url: Url) -> None:
        super().__init__(url, S3Session(url))

    def listing(self, folder: str) -> list[str] | None:
        prefix = f"{(self.url / folder).route[1:]}/"
        fields, names = {"list-type": "2", "encoding-type": "url", "prefix": prefix}, []
        while (page := self._page(fields)) is not None:
            for entry in page.findall("{*}Contents"):
                names.append(name := unquote_plus(entry.findtext("{*}Key", "")).removeprefix(prefix))
                self.known_sizes.setdefault(f"{folder}/{name}", int(entry.findtext("{*}Size", "0")))
            if page.findtext("{*}IsTruncated") != "true":
                return names
            if not (token := page.findtext("{*}NextContinuationToken")) or token == fields.get("continuation-token"):
                break
            fields["continuation-token"] = token
        return None

    def _page(self, fields: dict[str, str]) -> ElementTree.Element | None:
        """Fetch one page of a listing, or return None if the bucket gives none."""
        with suppress(AccessError, ElementTree.ParseError):  # the right to read a file is not the right to list it
            response = self.session.get(f"{_BUCKET}/?{urlencode(fields, quote_via=quote)}")
            if (page := ElementTree.fromstring(response.content)).tag.endswith("ListBucketResult"):
                return page
        return None

    def _link(self, path: str) -> str:
        return _BUCKET + quote((self.url / path if path else self.url).route)


class S3Session(WebSession):
    """A session that signs with the user's AWS credentials. Without any, it asks as anybody may."""

    def __init__(self, url: Url) -> None:
        super().__init__(url)
        with self._explaining():
            self._aws = botocore.session.get_session()
            # botocore would probe a cloud machine's metadata address on every computer that has no credentials.
            if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
                self._aws.get_component("credential_provider").remove("iam-role")
            self._credentials = self._aws.get_credentials()
            self._move_to(self._aws.get_config_variable("region") or os.environ.get("AWS_REGION") or "us-east-1")

    def sign(self, request: PreparedRequest) -> None:
        if self._credentials:
            with self._explaining():
                signed = AWSRequest(request.method, request.url)
                S3SigV4Auth(self._credentials.get_frozen_credentials(), "s3", self._region).add_auth(signed)
            request.headers.update(signed.headers.items())

    def is_own(self, url: str) -> bool:
        return origin_of(url) == origin_of(self._bucket_link)

    def refusal(self, response: Response) -> AccessError:
        return AccessError(
            f"Access to {self.url} is refused (HTTP {response.status_code}). Check its name, and that AWS_PROFILE, or "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, give current credentials that may read it."
        )

    def _followed(self, plain: PreparedRequest) -> Response:
        """Send a request to the bucket's endpoint, and once more if the store says that it is in another region."""
        for _ in range(2):
            request, tried = plain.copy(), self._region
            request.url = self._bucket_link + str(plain.url).removeprefix(_BUCKET)
            response = super()._followed(request)
            if response.status_code < 300 or (region := response.headers.get("x-amz-bucket-region", tried)) == tried:
                break
            with self._explaining():
                self._move_to(region)
        return response

    def _move_to(self, region: str) -> None:
        """Have botocore work out the bucket's endpoint in a region. This makes no request to the store."""
        endpoint = fsspec.config.conf.get("s3", {}).get("endpoint_url")
        config = Config(signature_version=UNSIGNED, defaults_mode="legacy")
        client = self._aws.create_client("s3", region, endpoint_url=endpoint, config=config)
        place = {"Bucket": self.url.origin.removeprefix("s3://"), "Key": "key"}
        self._bucket_link = client.generate_presigned_url("get_object", place).removesuffix("/key")
        self._region = region

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Turn botocore's errors into an `AccessError` that does not repeat their text."""
        try:
            yield
        except (BotoCoreError, ClientError, ValueError, RuntimeError) as error:  # their text can quote a secret
            raise AccessError(
                f"The AWS settings do not serve to read {self.url} ({type(error).__name__}). Check AWS_PROFILE, "
                "AWS_ENDPOINT_URL and the credentials, or log in again."
            ) from None
