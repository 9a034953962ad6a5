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
    "tests.fixtures.endpoint",
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

# Tests run side by side, one process for each core. This also reaches the processes they start.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark every test that uses Ray as slow, and run the files with slow tests first.

    The many short files that are left for the end keep every process busy until the last moment.
    """
    for item in items:
        if {"cluster", "nodes"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_files)


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """A temporary folder that all the processes of one test run share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets that RAYGEN_TEST_DATA names."""
    folder = os.environ.get("RAYGEN_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set RAYGEN_TEST_DATA to the folder of public data sets")
    return Path(folder)
