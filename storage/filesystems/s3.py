"""Objects in S3. Credentials, the region and the endpoint come from wherever boto3 looks for them."""

import errno
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import BinaryIO
from uuid import uuid4

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from storage.filesystems.base import FileInfo
from storage.filesystems.remote import match_listing, open_ranges

_MOST_KEYS_A_DELETE = 1000
_CONFLICT_PAUSES = (0.1, 0.5, 2.0, 8.0)


class S3Files:
    def __init__(self) -> None:
        with _plain_errors("s3://"):
            retries = {"mode": "standard", "max_attempts": 8}
            self._s3 = boto3.Session().client("s3", config=Config(retries=retries))

    def open_read(self, url: str) -> BinaryIO:
        with _plain_errors(url):
            head = self._s3.head_object(**_address(url))

        def fetch(start: int, length: int) -> bytes:
            # IfMatch: the ranges of two versions of one object must never be joined.
            return self._get(url, Range=f"bytes={start}-{start + length - 1}", IfMatch=head["ETag"])

        return open_ranges(head["ContentLength"], fetch)

    def read_bytes(self, url: str) -> bytes:
        return self._get(url)

    def write_bytes(self, url: str, data: bytes) -> None:
        with _plain_errors(url):
            self._s3.put_object(**_address(url), Body=data)

    def replace_bytes(self, url: str, data: bytes) -> None:
        self.write_bytes(url, data)  # a PUT is atomic

    def create_bytes(self, url: str, data: bytes) -> None:
        # If the answer to a PUT is lost, boto3's retry is refused by our own object. The mark tells it
        # from a rival's.
        mark = {"writer": uuid4().hex}
        with _plain_errors(url):
            if self._put_if_absent(url, data, mark):
                return
            if self._s3.head_object(**_address(url))["Metadata"] != mark:
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), url)

    def list_files(self, url: str, recursive: bool = True) -> Iterator[FileInfo]:
        bucket, prefix = _address(url.rstrip("/") + "/").values()
        one_level = {} if recursive else {"Delimiter": "/"}
        with _plain_errors(url):
            pages = self._s3.get_paginator("list_objects_v2").paginate(
                Bucket=bucket, Prefix=prefix, **one_level
            )
            for page in pages:
                for entry in page.get("Contents", ()):
                    # The console and Hadoop mark a folder with an empty object.
                    if not entry["Key"].endswith(("/", "_$folder$")):
                        yield FileInfo(f"s3://{bucket}/{entry['Key']}", entry["Size"], entry["ETag"])

    def glob(self, pattern: str) -> Iterator[FileInfo]:
        return match_listing(pattern, self.list_files)

    def remove(self, urls: Iterable[str]) -> None:
        by_bucket = defaultdict(list)
        for url in urls:
            bucket, key = _address(url).values()
            by_bucket[bucket].append({"Key": key})
        for bucket, keys in by_bucket.items():
            for first in range(0, len(keys), _MOST_KEYS_A_DELETE):
                request = {"Objects": keys[first : first + _MOST_KEYS_A_DELETE], "Quiet": True}
                with _plain_errors(f"s3://{bucket}"):
                    answer = self._s3.delete_objects(Bucket=bucket, Delete=request)
                for failure in answer.get("Errors", ()):
                    raise OSError(f"cannot remove s3://{bucket}/{failure['Key']}: {failure['Message']}")

    def exclusive(self, url: str) -> AbstractContextManager[None]:
        return nullcontext()

    def _get(self, url: str, **conditions: str) -> bytes:
        with _plain_errors(url):
            data: bytes = self._s3.get_object(**_address(url), **conditions)["Body"].read()
        return data

    def _put_if_absent(self, url: str, data: bytes, metadata: dict[str, str]) -> bool:
        for pause in _CONFLICT_PAUSES:
            try:
                self._s3.put_object(**_address(url), Body=data, Metadata=metadata, IfNoneMatch="*")
            except ClientError as error:
                if _code(error) == "PreconditionFailed":
                    return False
                if _code(error) != "ConditionalRequestConflict":
                    raise
                time.sleep(pause)  # another write is under way, and may yet fail
            else:
                return True
        raise OSError(f"cannot create {url}: other writes to it keep getting in the way")


def _address(url: str) -> dict[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return {"Bucket": bucket, "Key": key}


def _code(error: ClientError) -> str:
    return str(error.response["Error"].get("Code"))


@contextmanager
def _plain_errors(url: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        # A missing bucket is not among these: it must not pass for an empty store.
        if _code(error) in ("NoSuchKey", "404"):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url) from None
        if _code(error) in ("AccessDenied", "403"):
            raise PermissionError(errno.EACCES, str(error), url) from None
        if _code(error) == "PreconditionFailed":
            raise OSError(f"{url} changed while it was read") from None
        raise OSError(f"{url}: {error}") from error
    except BotoCoreError as error:
        raise OSError(f"{url}: {error}") from error
