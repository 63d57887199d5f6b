"""Models and checkpoints on disk: one safetensors file each, with JSON in its header."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from tableleak.errors import InputError
from tableleak.io.files import FilePath, atomic_path

FORMATS = {"model": ("1", "2", "3", "4"), "checkpoint": ("1", "2", "3")}
"""The formats that each kind of file is read in. The last is the one that is written."""
SENSITIVE = "This file is as sensitive as the rows it was trained on. Guard it as you guard them."


def write(
    path: FilePath, kind: str, facts: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]
) -> None:
    header = {"notice": SENSITIVE, "tableleak": kind, "format": FORMATS[kind][-1]}
    with atomic_path(path, private=True) as scratch:
        try:
            save_file(
                {name: tensor.detach().contiguous() for name, tensor in tensors.items()},
                scratch,
                header | {"facts": json.dumps(facts)},
            )
        except SafetensorError as error:
            raise InputError(f"Cannot write {path}: {error}") from None
        scratch.chmod(0o600)


def read(path: FilePath, kind: str) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    foreign = InputError(f"{path} is not a tableleak {kind}, or it is damaged.")
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if header.get("tableleak") != kind:
                raise foreign
            if header.get("format") not in FORMATS[kind]:
                raise InputError(
                    f"{path} has format {header.get('format')!r}, and this version of tableleak "
                    f"reads up to {FORMATS[kind][-1]}. Open it with the version that wrote it."
                )
            names = file.keys()
            facts = json.loads(header["facts"]) | {"format": header["format"]}
            return facts, {name: file.get_tensor(name) for name in names}
    except (SafetensorError, OSError, KeyError, TypeError, json.JSONDecodeError):
        raise foreign from None
