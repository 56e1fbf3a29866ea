"""Fixtures that put moto, on loopback, in the place of AWS."""

import logging
import os
from uuid import uuid4

import pytest

from storage import filesystems


@pytest.fixture(scope="session")
def moto_endpoint():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def aws(moto_endpoint, monkeypatch):
    """A boto3 session. Like any other made meanwhile, it can reach only moto and has only dummy keys."""
    import boto3

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": moto_endpoint,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)
    filesystems._connect.cache_clear()
    yield boto3.Session()
    filesystems._connect.cache_clear()


@pytest.fixture
def s3_folder(aws):
    bucket = f"bucket-{uuid4().hex}"
    aws.client("s3").create_bucket(Bucket=bucket)
    return f"s3://{bucket}"
