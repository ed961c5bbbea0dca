"""`doctor` reports the documents that are being parsed or have failed."""

import pytest

from tests.harness import run, variables
from tests.scope.test_status import REASON, add_dataset_with_failures


@pytest.mark.parametrize(("healthy", "exit_status"), [(1, 0), (0, 1)])
async def test_doctor_gives_the_reason_of_a_failed_parse(backend, healthy, exit_status):
    add_dataset_with_failures(backend, healthy)
    status, out, _ = await run("doctor", env=variables(backend, datasets="Reports"))
    (warning,) = (line for line in out.splitlines() if line.startswith("warn"))
    assert status == exit_status
    assert f"“broken.docx” (“{REASON}”)" in warning
    assert "Still parsing: 1 document" in warning
