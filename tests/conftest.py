import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, max_examples=40, database=None
)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("UNTRUNCATE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("UNTRUNCATE_DATA does not name the folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def reference(data_dir):
    return json.loads((data_dir / "reference.json").read_text())
