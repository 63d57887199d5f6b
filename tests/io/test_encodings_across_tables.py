import numpy as np
import pytest
from support import honest

from tableleak import InputError, Reading, audit


def test_names_in_a_legacy_encoding_give_a_question_and_then_the_leak(tmp_path):
    rng, tables = np.random.default_rng(0), honest(300)
    for role in ("train", "holdout"):
        names = ["".join(rng.choice([*"abdeklmnořčě"], 9)) for _ in range(300)]
        tables[role]["name"] = [f"Dvořák {name}" for name in names]
        tables[role].to_csv(tmp_path / f"{role}.csv", index=False, encoding="cp1250")
    paths = {role: tmp_path / f"{role}.csv" for role in ("train", "holdout")}
    release = tables["synthetic"].assign(name=tables["train"]["name"])
    with pytest.raises(InputError, match="--encoding train=NAME"):
        audit(**paths, synthetic=release)
    result = audit(**paths, synthetic=release, attacks="dcr", reading=Reading(encoding="cp1250"))
    assert result.copied_values["name"].train_matched == 300
    assert "The train table was read as cp1250" in str(result)
