import numpy as np
import pandas as pd
import pytest

import tableleak


@pytest.mark.parametrize(("amounts", "is_doubted"), [(3_000, False), (10**9, True)])
def test_one_copy_is_chance_only_where_real_rows_nearly_coincide(amounts, is_doubted):
    def rows(seed):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.integers(6, size=(400, 4)), columns=[*"abcd"])
        return table.assign(amount=rng.integers(amounts, size=400) / 100)

    train, release = rows(0), pd.concat([rows(2), rows(0)[:1]], ignore_index=True)
    found = tableleak.audit(train=train, holdout=rows(1), synthetic=release, attacks="dcr")
    assert found.copies["exact"].train_matched == 1
    assert any("verbatim copies of 1" in reason for reason in found.reasons) == is_doubted
