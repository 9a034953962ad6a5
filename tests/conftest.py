import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = [
    "tests.fixtures.cli",
    "tests.fixtures.model",
    "tests.fixtures.news",
    "tests.fixtures.reports",
    "tests.fixtures.scoring",
    "tests.fixtures.cluster",
    "tests.fixtures.nodes",
    "tests.fixtures.s3",
    "tests.fixtures.gcs",
    "tests.fixtures.writer",
    "tests.fixtures.cases",
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets that RAYGEN_TEST_DATA names."""
    folder = os.environ.get("RAYGEN_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set RAYGEN_TEST_DATA to the folder of public data sets")
    return Path(folder)
