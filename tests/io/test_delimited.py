"""Text files lose no row in silence, and say what they held beside their table."""

import gzip

import numpy as np
import pandas as pd
import pytest
from support import clinic

from tableleak import InputError
from tableleak.io.encoding import check_encodings
from tableleak.io.origin import Extra, origin_of
from tableleak.io.read import read_cells

PLAIN = "name,age,town\nAnn,31,York\nBob,42,Hull\nCy,53,Bath\n"


@pytest.fixture
def read(tmp_path):
    def read(content, role="train", encoding=None, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_cells(tmp_path / name, role, encoding)

    return read


def with_quote(line, column, before):
    cells = line.split(",")
    cells[column] = f'"{cells[column]}' if before else f'{cells[column]}"'
    return ",".join(cells)


@pytest.mark.parametrize("column", [0, 2, -1])
@pytest.mark.parametrize(("first", "last"), [(1, None), (150, None), (150, 151), (5, 290)])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_stray_quotes_are_refused_by_their_row(read, column, first, last, ending):
    lines = clinic(300, 0).to_csv(index=False).splitlines()
    lines[first] = with_quote(lines[first], column, before=True)
    if last:
        lines[last] = with_quote(lines[last], column, before=False)
    with pytest.raises(InputError, match=rf"Row {first + 1} .*quote"):
        read(ending.join(lines))


def test_prose_may_span_lines(read):
    notes = ["Seen today,\nand well, it seems", "12 High St\nYork, UK\n", 'said "no"\r\nthen, yes']
    table = pd.DataFrame({"age": ["1", "2", "3"], "note": notes})
    assert read(table.to_csv(index=False)).equals(table)


@pytest.mark.parametrize(
    ("content", "extra"),
    [
        ("# example: Di\n" + PLAIN, Extra.LINES_ABOVE),
        (PLAIN + "Total,126,\n", Extra.TOTALS),
        (PLAIN + ",,\n", Extra.EMPTY_ROWS),
        (PLAIN + "```\n", Extra.EMPTY_ROWS),
        (PLAIN + "\0\0", Extra.NULS),
    ],
)
def test_what_lies_round_the_table_is_named(read, content, extra):
    cells, plain = read(content), read(PLAIN)
    assert cells.equals(plain) and origin_of(plain).is_bare
    assert origin_of(cells).extras == (extra,) and not origin_of(cells).is_bare


def test_a_gzip_file_and_a_saved_index_are_not_bare(read):
    assert not origin_of(read(gzip.compress(PLAIN.encode()), name="t.csv.gz")).is_bare
    assert not origin_of(read(",age\n7,31\n9,42\n")).is_bare


@pytest.mark.parametrize("row", ["-,-,-", "Total,9,", "Sum,,Leeds"])
def test_rows_that_only_look_like_trimmings_are_kept(read, row):
    assert read(PLAIN + row).iloc[-1].tolist() == row.split(",")


@pytest.mark.parametrize(
    "row",
    [
        "Ann {w},{n},3956{n}.33,F",
        "{w},{n}",
        "{w}@example.org,{w}",
        "{w},1970-01-{n}",
        "P10{n},{w}",
        "{w},19{n}",
        "{w},yes,low",
    ],
)
def test_a_real_row_never_becomes_the_header(read, row):
    words = ["".join(w) for w in np.random.default_rng(0).choice(list("abcdefg"), (18, 6))]
    with pytest.raises(InputError, match="header row") as error:
        read("\n".join(row.format(w=w, n=10 + n) for n, w in enumerate(words)))
    assert words[0] not in str(error.value)


@pytest.mark.parametrize(
    "header",
    ["0,1,2", "id,2019,2020", "id,1990,2000", "x1,x2,x3", "area,0-4,5-9", "a,1/2/20,1/3/20"],
)
def test_headers_with_digits_are_headers(read, header):
    cells = read(header + "".join(f"\nP{n:04},{n},{n}.5" for n in range(30)))
    assert list(cells) == header.split(",") and len(cells) == 30


@pytest.mark.parametrize(
    "table", [clinic(9, 0), pd.DataFrame({"a": list("pqr"), "b": list("xyz")})]
)
def test_a_header_that_is_one_cell_short_leaves_the_row_names_unnamed(read, table):
    cells = read(table.to_csv(index_label=False))
    assert list(cells) == ["", *table] and len(cells) == len(table)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n" + "1,x,2\n" * 5 + "a;b;c\n" + "1;x;2\n" * 50, "above the header"),
        ("a,b,c\n" + "".join(f"{n},x,2,\n" for n in range(9)), "Row 2 .* 4 cells"),
        ('a,b,c\n1, x, y\n2, x,"y\n3, x, y\n4, x, y"\n', "Row 3 .* swallows"),
        ('a,b\n1,2\n3,"4\n' + "5,6\n" * 9_000_000, "Row 3 .* never closed"),
    ],
    ids=["two separators", "rows end in a comma", "spaced cells", "a long way to the end"],
)
def test_rows_are_not_taken_for_something_else(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def towns(*names):
    return "age,town\n" + "".join(f"{n},{name}\n" for n, name in enumerate(names * 20))


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Москва", "да"]),
        ("cp1250", ["Plzeň", "Písek"]),
        ("gbk", ["北京", "上海"]),
        ("gbk", ["男", "女"]),
        ("shift_jis", ["東京", "大阪"]),
        ("mac_roman", ["Genève", "Zürich"]),
    ],
)
def test_other_encodings_are_named_or_refused(read, encoding, names):
    release, real = read(towns(*names), "synthetic"), towns(*names).encode(encoding)
    with pytest.raises(InputError, match="--encoding train=NAME"):
        check_encodings({"train": read(real), "synthetic": release})
    option = f"train={encoding},holdout={encoding}"
    assert read(real, "train", option).equals(read(towns(*names), "synthetic", option))
    assert origin_of(read(real, "train", option)).encoding == encoding


@pytest.mark.parametrize("name", ["café", "£5", "25°C", "Conceição", "O\u2019Brien", "€€€€"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_the_usual_encodings_need_no_option(read, name, encoding):
    text = towns("York") + f"7,{name}\n"
    cells, release = read(text.encode(encoding)), read(text)
    check_encodings({"train": cells, "synthetic": release})
    assert cells["town"].iat[-1] == name
    assert origin_of(cells).encoding == encoding.removesuffix("-sig")


@pytest.mark.parametrize("option", ["klingon", "trian=cp1251"])
def test_a_mistyped_encoding_option_is_refused(read, option):
    with pytest.raises(InputError, match="--encoding takes"):
        read(PLAIN, "train", option)
