"""Fixtures for tests on the cluster that tests/hadoop/run.py starts."""

import os
from uuid import uuid4

import pytest


@pytest.fixture
def hdfs_folder():
    if "TRODDEN_TEST_HDFS" not in os.environ:
        pytest.fail("there is no cluster: use `make test-hadoop`")
    return f"{os.environ['TRODDEN_TEST_HDFS']}/tests/{uuid4().hex}"
