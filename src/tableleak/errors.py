"""The error that means "your input, not our bug"."""


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the remedy, and never a cell value."""

    def __init__(self, *faults: str) -> None:
        super().__init__("\n".join(dict.fromkeys(faults)))
