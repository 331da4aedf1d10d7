"""Small inputs after public bug reports, each of which stands for a kind of fault."""

import pytest
from reported_cases import CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_a_reported_case_is_right(case, quantmill_path, tmp_path):
    assert case(quantmill_path, tmp_path), case.__doc__
