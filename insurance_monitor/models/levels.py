"""Which spelling of a category a CatBoost model was trained on. The model keeps only their hashes."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from insurance_monitor.errors import InputError
from insurance_monitor.features import UNSPELLED

# CatBoost hashes a combination of features by h = M * (h + M * x), modulo 2^64, with this M.
MULTIPLIER = 0x4906BA494954CB65
# Size caps: the digits or spaces of padding to try, and the hashes to search for one feature's levels.
MAX_PADDING, MAX_SEARCH = 10, 10_000_000
FLAGS = (("1", "1.0", "True", "true", "TRUE"), ("0", "0.0", "False", "false", "FALSE"))


@dataclass(frozen=True)
class Levels:
    """The hashes of a feature's training levels. A one-hot feature lists only those that a tree splits on.

    ``hidden`` marks a feature that the trees use only in combinations too large to search.
    """

    hashes: frozenset[int] = frozenset()
    complete: bool = False
    hidden: bool = False

    def listed(self, spellings: Collection[str]) -> set[str]:
        if not (spellings and self.hashes):
            return set()
        return {text for text, code in _hashes(spellings).items() if code in self.hashes}

    def match(self, written: Iterable[str]) -> dict[str, str]:
        """The model's spelling of each value that it lists. Its own spelling comes before any other."""
        written = set(written)
        if self.hidden and any(text.startswith(UNSPELLED) for text in written):
            raise InputError(
                "does not say how it was spelled. Give that column as text, as it was in training."
            )
        matched = {text: text for text in self.listed(written)}
        others = {text: _spellings(text.removeprefix(UNSPELLED)) for text in sorted(written - matched.keys())}
        listed = self.listed(set().union(*others.values()))
        for text, spellings in others.items():
            found = sorted(spellings & listed)
            if len(found) > 1:
                raise InputError(
                    f"{text.removeprefix(UNSPELLED)!r} could be its level {found[0]!r} or {found[1]!r}. "
                    "Give that column as text, spelled as it was in training."
                )
            if found:
                matched[text] = found[0]
        return matched


def _spellings(value: str) -> set[str]:
    """What a value may have been before a spreadsheet, a database or a data frame wrote it again."""
    bare = value.strip()
    spellings = {bare, f" {bare}", *(bare + " " * n for n in range(MAX_PADDING))}
    if re.fullmatch(r"-?\d+(?:[.,]\d+)?", bare):
        number = Decimal(bare.replace(",", "."))
        forms = [f"{number:.{n}f}" for n in range(MAX_PADDING)]
        forms += [f"{number:.0f}".zfill(n) for n in range(MAX_PADDING)]
        spellings |= {form.replace(".", mark) for form in forms if Decimal(form) == number for mark in ".,"}
    if bare.lower() == "nan":
        spellings |= {"nan", "NaN"}
    return spellings.union(*(flag for flag in FLAGS if spellings.intersection(flag)))


def training_levels(model: Any) -> dict[str, Levels]:
    """The levels of each categorical feature of a model."""
    document = _exported(model)
    features = document["features_info"].get("categorical_features", [])
    found = {f["feature_index"]: Levels(frozenset(f["values"])) for f in features if f.get("values")}
    tables = []
    for name, table in document.get("ctr_data", {}).items():
        parts = json.loads(name)["identifier"]
        # A part that is no whole category is a split, which is 0 or 1.
        parts = [
            p["cat_feature_index"] if p["combination_element"] == "cat_feature_value" else None for p in parts
        ]
        tables.append((parts, table["hash_map"][:: table["hash_stride"]]))
    # CatBoost builds a combination by adding one feature to a smaller one, so the small ones go first.
    for parts, hashes in sorted(tables, key=lambda table: (len(table[0]), len(table[1]))):
        new = [part for part in parts if part is not None and part not in found]
        known = [(0, 1) if part is None else found[part].hashes if part in found else None for part in parts]
        if len(new) == 1 and len(hashes) * np.prod([float(len(k)) for k in known if k]) <= MAX_SEARCH:
            found[new[0]] = Levels(_solve(hashes, known), complete=True)
    found = {part: Levels(hidden=True) for parts, _ in tables for part in parts} | found
    names = model.feature_names_
    return {names[f["flat_feature_index"]]: found.get(f["feature_index"], Levels()) for f in features}


def _solve(hashes: list[str], parts: Sequence[Collection[int] | None]) -> frozenset[int]:
    """The values of a combination's one unknown part. Its hash is linear in each, and each has 32 bits."""
    rest = np.array([int(code) for code in hashes], np.uint64)
    weights = [pow(MULTIPLIER, len(parts) + 1 - at, 2**64) for at in range(len(parts))]
    for weight, values in zip(weights, parts, strict=True):
        if values is not None:
            rest = np.subtract.outer(
                rest, np.array(list(values), np.int64).view(np.uint64) * np.uint64(weight)
            )
    solved = (rest.ravel() * np.uint64(pow(weights[parts.index(None)], -1, 2**64))).view(np.int64)
    return frozenset(solved[solved == solved.astype(np.int32)].tolist())


def _hashes(spellings: Collection[str]) -> dict[str, int]:
    """CatBoost shows its hash of a text only when it exports a model beside some data."""
    from catboost import CatBoost, Pool

    stub = CatBoost({"iterations": 1, "verbose": False, "allow_writing_files": False})
    stub.fit([["a"], ["b"]], [0, 1], cat_features=[0])
    document = _exported(stub, Pool([[text] for text in spellings], cat_features=[0]))
    pairs = document["features_info"]["cat_features_hash"]
    return {pair["value"]: (pair["hash"] + 2**31) % 2**32 - 2**31 for pair in pairs}


def _exported(model: Any, pool: Any = None) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        model.save_model(file := f"{folder}/model.json", format="json", pool=pool)
        return json.loads(Path(file).read_bytes())
