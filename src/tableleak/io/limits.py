"""How large a table may be. Readers check before they unpack, so that a refusal is quick."""

from tableleak.errors import InputError

MAX_COLUMNS = 1_000
MAX_ROWS = 20_000_000
MAX_PACKING = 100
ALWAYS_UNPACKED = 250_000_000


def check_size(where: str, rows: int = 0, columns: int = 0) -> None:
    for count, limit, unit in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise InputError(
                f"There are too many {unit} in {where}: at least {count:,}, where the limit is "
                f"{limit:,}. Work in parts."
            )


def check_unpacked(where: str, packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_UNPACKED, MAX_PACKING * packed):
        raise InputError(
            f"Cannot unpack {where}: the limit is {MAX_PACKING} times a file's size, or "
            f"{ALWAYS_UNPACKED // 10**6} MB if that is more. Save it as plain CSV."
        )
