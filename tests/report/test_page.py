import html
import os
import re
import shutil
import subprocess
from dataclasses import replace
from decimal import Decimal

import pytest
from support import fresh, honest, patients, with_copies

from tableleak import audit
from tableleak.attacks import ATTACKS
from tableleak.report.messages import Message, Topic, agreeing


@pytest.fixture(scope="module")
def tables():
    return with_copies(honest(), 0.3)


@pytest.fixture(scope="module")
def result(tables):
    return audit(**tables, sensitive="smoker")


def test_no_cell_value_and_nothing_from_outside(tables, result, tmp_path):
    result.to_html(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert not re.search(r"<script|<link|https?:|src=|@import|url\(", page)
    costs = [f"{cost:.2f}" for cost in tables["train"]["cost"] if cost > 1000]
    for text in (page, str(result), str(result.to_dict())):
        assert not [cell for cell in ["female", "cardiology", "surgery", *costs] if cell in text]
    assert page in html.unescape(result._repr_html_())


@pytest.mark.parametrize("change", [{"holdout": None}, honest(8), honest(1500)])
def test_every_verdict_renders(tables, change):
    result = audit(**tables | change)
    assert f"<h2>{result.verdict}</h2>" in html.unescape(result._repr_html_())
    assert str(result).startswith(result.verdict.upper())
    assert not re.search(r"(?i)anonym|\bsafe|complian", result.page() + str(result))


def test_the_first_page_and_the_summary_name_no_attack_but_count_people(result):
    first = result.page().split("Why this verdict")[0].split("<main>")[1]
    assert not re.search("AUC|TPR|levatt|copy-lr", first)
    assert result.date in first
    assert all(each.sha256 in first for each in result.inputs.values())
    assert first.count("people in the training data") == 3
    assert "dcr-diff" in result.details()
    assert "dcr-diff" not in str(result)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_chromium_shows_and_prints_it(result, tmp_path):
    result.to_html(tmp_path / "r.html")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path / 'profile'}", f"--print-to-pdf={tmp_path / 'r.pdf'}"]
    command = ["chromium", *flags, "--dump-dom", (tmp_path / "r.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert dom.count('aria-label="ROC curve') == len(ATTACKS)
    assert 3 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "r.pdf").read_bytes())) <= 14


def first_page(result):
    return html.unescape(result.page().split("<main>")[1].partition("Signature")[0])


@pytest.fixture(scope="module")
def refitted():
    return audit(train=patients(150, 0), generator=fresh, refits=5, attacks="dcr")


def test_the_first_page_adds_up_and_has_no_jargon(result, refitted):
    for page in map(first_page, (result, refitted)):
        sums = re.findall(r"That is ([\d.]+)%, against ([\d.]+)%[^:.]*: a gap of (-?[\d.]+)", page)
        assert len(sums) >= 2
        assert [Decimal(a) - Decimal(b) for a, b, _ in sums] == [Decimal(gap) for *_, gap in sums]
        assert not re.search(r"(?i)neighbour|refit|informed|AUC|\d more", page)
        assert "Working Party's inference is wider" in page


def test_the_first_page_names_every_column_that_it_assumes(result):
    known = [f"known {number}" for number in range(9)]
    page = first_page(replace(result, settings=replace(result.settings, known=known)))
    assert all(repr(name) in page for name in known)


def test_no_two_steps_contradict():
    steps = [Message(str(n), topic) for n, topic in enumerate((*Topic, Topic.REPAIR))]
    weighty = [Topic.TOO_FEW_PEOPLE, Topic.MORE_EVIDENCE, Topic.FILE]
    for is_leak in (True, False):
        topics = [step.topic for step in agreeing(steps, is_leak=is_leak)]
        assert not {*topics} & {*weighty}
        assert (Topic.LEAVE_OUT in topics) != is_leak
        assert topics.count(Topic.REPAIR) == 1
    assert agreeing([Message("File it.", Topic.FILE)], is_leak=False)


def test_the_table_of_attacks_says_why_a_row_is_past():
    result = audit(**with_copies(honest(2000), 0.015), attacks="dcr")
    assert result.attacks["dcr"].auc.value < 0.55
    for text in (result.page(), " ".join(result.details().split())):
        assert re.search(r"past.{1,8}accuses \d+ members", text)
