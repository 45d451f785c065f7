"""`study.json`: the labels, order and claims of a study folder, which is what a report needs."""

import hashlib
import re
from pathlib import Path

from pydantic import BaseModel

from evolver.core.validation import read_stored
from evolver.studies.design import Claim

MANIFEST, REPORT = "study.json", "report"
FORMAT = 1


def file_name(label: str) -> str:
    """A name that is safe in any folder, and that no other label has."""
    plain = re.sub(r"[^A-Za-z0-9_]+", "-", label)[:40].strip("-")
    if plain and plain == label and label.lower() != REPORT:
        return label
    digest = hashlib.sha256(label.encode(errors="replace")).hexdigest()
    return f"{plain}-{digest[:6]}".lstrip("-")


class Listing(BaseModel, frozen=True):
    """The runs of one method on one environment, by their labels."""

    environment: str
    method: str
    seeds: list[int]
    sees_more: bool = False

    def folder(self, study: Path) -> Path:
        return study / file_name(self.environment) / file_name(self.method)

    def run_folder(self, study: Path, seed: int) -> Path:
        return self.folder(study) / f"seed-{seed}"


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    title: str
    description: str
    quick: bool
    listings: list[Listing]
    claims: list[Claim]
    summed_curves: bool = False


def read_manifest(study: Path) -> Manifest:
    return read_stored(Manifest, study / MANIFEST, FORMAT)
