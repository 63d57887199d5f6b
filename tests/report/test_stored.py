"""Results of format 2, which every later release must open."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from support import holds_all_of

from tableleak import AuditResult, Comparison, Release, Repair

KINDS = {"audit": AuditResult, "repair": Repair, "release": Release, "comparison": Comparison}


@pytest.mark.parametrize("name", KINDS)
def test_a_result_stored_in_format_2_opens_whole(name):
    path = Path(__file__).with_name("stored") / f"{name}-2.json"
    opened = KINDS[name].load(path)
    assert holds_all_of(replace(opened, stored=None).to_dict(), json.loads(path.read_text()))
    assert "Signature" in opened.page()
    assert str(opened).startswith(opened.verdict.upper())
