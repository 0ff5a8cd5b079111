"""Links the job to the CANN that NPUPROF_CANN names. Without it, every test here is skipped."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("judging", "truth_checks")


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    from judging import Installation

    folder = os.environ.get("NPUPROF_CANN")
    if not folder:
        pytest.skip("NPUPROF_CANN names no folder of CANN's libraries")
    return Installation(Path(folder).resolve(), tmp_path_factory.mktemp("job"))


@pytest.fixture
def cann(installation, tmp_path):
    from judging import Trial

    return Trial(installation, tmp_path)
