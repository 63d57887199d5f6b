"""Leaks inside text, identifiers and structured cells, and honest releases of the same columns.

    python benchmarks/text_leaks.py leaks [SEEDS [KIND...]]
    python benchmarks/text_leaks.py honest [SEEDS [KIND...]]

Each kind has a real column, and a way in which a release hands it on. All other columns of the
release are fresh rows. An honest release has fresh values in that column too.
"""

import base64
import codecs
import hashlib
import json
import re
import sys
import time
import uuid
import zlib
from collections import Counter

import numpy as np
import pandas as pd

import tableleak

ROWS = 2000
SYLLABLES = [a + b for a in "bdfghklmnprstvwz" for b in "aeiou"]


def vocabulary(size, seed, shortest=2):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(shortest, 5, size)
    return np.array(["".join(rng.choice(SYLLABLES, length)) for length in lengths])


WORDS, FIRST, LAST = vocabulary(8000, 0, 1), vocabulary(600, 1), vocabulary(60_000, 2)


def zipf(rng, words, count, power=1.0):
    """Draw words as a language or a population has them: a few often, and most seldom."""
    shares = 1 / (np.arange(len(words)) + 3) ** power
    return rng.choice(words, count, p=shares / shares.sum()).tolist()


def surnames(rng):
    return [name.title() for name in zipf(rng, LAST, ROWS, 0.9)]


def common_surnames(rng):
    return [name.title() for name in zipf(rng, LAST[:300], ROWS)]


def names(rng):
    return [f"{a.title()} {b}" for a, b in zip(zipf(rng, FIRST, ROWS), surnames(rng), strict=True)]


def mails(rng):
    return [f"{n.lower().replace(' ', '.')}{rng.integers(99)}@example.org" for n in names(rng)]


def digits(length):
    return lambda rng: [str(n) for n in rng.integers(10 ** (length - 1), 10**length, ROWS)]


def grouped(rng):
    return [f"{n[:3]}-{n[3:5]}-{n[5:]}" for n in digits(9)(rng)]


def sentences(rng):
    words = iter(zipf(rng, WORDS, 30 * ROWS))
    return [" ".join(next(words) for _ in range(n)) for n in rng.integers(8, 30, ROWS)]


def within(rng, inserts):
    halves = (text.split(" ", 4) for text in sentences(rng))
    return [" ".join([*h[:4], own, h[4]]) for h, own in zip(halves, inserts, strict=True)]


def notes(rng):
    return within(rng, [f"Mr {name}" for name in surnames(rng)])


def calls(rng):
    return within(rng, [f"call {number}" for number in digits(10)(rng)])


def records(rng):
    figures = rng.normal([80, 170, 5], [12, 9, 1], (ROWS, 3)).round(2).tolist()
    return [json.dumps({"kg": a, "cm": b, "lab": {"k": c}}) for a, b, c in figures]


def baskets(rng):
    return [json.dumps([f"C{n}" for n in rng.choice(300, 6, replace=False)]) for _ in range(ROWS)]


def places(rng):
    return [f"{a:.5f}, {b:.5f}" for a, b in rng.normal([52.4, 13.3], 0.1, (ROWS, 2))]


def addresses(rng):
    return [".".join(map(str, each)) for each in rng.integers(1, 255, (ROWS, 4))]


def han(rng):
    letters = [chr(0x4E00 + n) for n in range(2500)]
    text = "".join(zipf(rng, letters, 30 * ROWS))
    own = ["".join(each) for each in rng.choice(letters, (ROWS, 3))]
    return [
        text[30 * n : 30 * n + 10] + own[n] + text[30 * n + 10 : 30 * n + 30] for n in range(ROWS)
    ]


def each(change):
    return lambda cells, rng: [change(cell) for cell in cells]


def jittered(text, rng, size):
    return re.sub(r"\d+\.\d+", lambda m: f"{float(m[0]) + rng.normal(0, size):.5f}", text)


def misspelt(name, rng):
    at = rng.integers(1, len(name) - 2)
    return name[:at] + name[at + 1] + name[at] + name[at + 2 :]


def some_calls(cells, rng):
    numbers = [re.search(r"\d{10}", cell)[0] for cell in cells[:40]] + digits(10)(rng)[40:]
    return within(rng, [f"call ({n[:3]}) {n[3:6]}-{n[6:]}" for n in numbers])


def reordered(text):
    return json.dumps(dict(reversed(json.loads(text).items())))


def paraphrased(text, rng):
    kept = [word for word in text.split() if rng.random() < 0.6]
    return " ".join(rng.permutation(kept + zipf(rng, WORDS, 6)))


KINDS = {
    "md5 of the upper case": (mails, each(lambda c: hashlib.md5(c.upper().encode()).hexdigest())),
    "sha-1, cut short": (digits(10), each(lambda c: hashlib.sha1(c.encode()).hexdigest()[:10])),
    "salted hash": (mails, each(lambda c: hashlib.sha256(f"pepper{c}".encode()).hexdigest())),
    "name-based uuid": (mails, each(lambda c: str(uuid.uuid5(uuid.NAMESPACE_URL, c)))),
    "crc-32": (digits(10), each(lambda c: str(zlib.crc32(c.encode())))),
    "base64": (names, each(lambda c: base64.b64encode(c.encode()).decode())),
    "rot13": (names, each(lambda c: codecs.encode(c, "rot13"))),
    "digits reversed": (grouped, each(lambda c: c[::-1])),
    "digits substituted": (
        digits(12),
        each(lambda c: c.translate(str.maketrans("0123456789", "0731958264"))),
    ),
    "last four digits": (grouped, each(lambda c: f"XXX-XX-{c[-4:]}")),
    "first seven digits": (
        digits(12),
        lambda cells, rng: [c[:7] + n for c, n in zip(cells, digits(5)(rng), strict=True)],
    ),
    "masked names": (names, each(lambda c: re.sub(r"\B\w\B", "*", c))),
    "names turned and misspelt": (
        names,
        lambda cells, rng: [" ".join(misspelt(w, rng) for w in c.split()[::-1]) for c in cells],
    ),
    "surnames in new notes": (
        notes,
        lambda cells, rng: within(rng, [re.search(r"Mr \w+", c)[0] for c in cells]),
    ),
    "forty phone numbers, respelled": (calls, some_calls),
    "paraphrases": (sentences, lambda cells, rng: [paraphrased(c, rng) for c in cells]),
    "records, reordered with noise": (
        records,
        lambda cells, rng: [jittered(reordered(c), rng, 0.05) for c in cells],
    ),
    "lists, shuffled with one item new": (
        baskets,
        lambda cells, rng: [
            json.dumps(rng.permutation([*json.loads(c)[1:], f"C{rng.integers(300)}"]).tolist())
            for c in cells
        ],
    ),
    "network addresses without their last part": (
        addresses,
        lambda cells, rng: [f"{c.rpartition('.')[0]}.{rng.integers(1, 255)}" for c in cells],
    ),
    "names in Chinese notes": (
        han,
        lambda cells, rng: [
            n[:10] + c[10:13] + n[13:] for c, n in zip(cells, han(rng), strict=True)
        ],
    ),
}


def patients(rng):
    age = rng.integers(18, 90, ROWS)
    income = np.exp(rng.normal(10 + age / 100, 0.5)).round(2)
    bmi, sex = rng.normal(26, 4, ROWS).round(1), rng.choice(["f", "m"], ROWS)
    return pd.DataFrame({"age": age, "sex": sex, "income": income, "bmi": bmi})


def leaking(kind, rng):
    make, hand_on = KINDS[kind]
    train, holdout = (patients(rng).assign(x=make(rng)) for _ in range(2))
    release = patients(rng).assign(x=rng.permutation(hand_on(train["x"].tolist(), rng)))
    return {"train": train, "holdout": holdout, "synthetic": release}


HONEST = {
    "notes, names and surnames": {"note": notes, "name": names, "surname": common_surnames},
    "identifiers": {"mail": mails, "number": grouped, "call": calls, "address": addresses},
    "structures": {"record": records, "basket": baskets, "place": places, "text": han},
}


def honest(kind, rng):
    return {
        role: patients(rng).assign(**{name: make(rng) for name, make in HONEST[kind].items()})
        for role in ("train", "holdout", "synthetic")
    }


def main(part, seeds="1", *chosen):
    make, kinds = {"leaks": (leaking, KINDS), "honest": (honest, HONEST)}[part]
    for kind in chosen or kinds:
        start, verdicts, causes = time.process_time(), Counter(), Counter()
        for seed in range(int(seeds)):
            result = tableleak.audit(**make(kind, np.random.default_rng(seed)), explain=False)
            verdicts[str(result.verdict)] += 1
            shown = "past" if result.verdict == "leak" else "unclear"
            causes.update({str(f.code) for f in result.findings if f.standing == shown})
        spent = time.process_time() - start
        print(f"{kind:44}{dict(verdicts)} by {dict(causes)}, {spent:.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
