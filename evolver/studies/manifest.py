"""`study.json`: the labels, order and claims of a study folder, which is what a report needs."""

import hashlib
import re
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from evolver.core.errors import EvolverError
from evolver.core.files import read_text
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
    format: int = Field(default=FORMAT, le=FORMAT)
    title: str
    description: str
    quick: bool
    listings: list[Listing]
    claims: list[Claim]


def read_manifest(study: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(read_text(study / MANIFEST))
    except ValidationError as error:
        cause = error.errors()[0]
    if (cause["loc"], cause["type"]) == (("format",), "less_than_equal"):
        raise EvolverError(f"{study} comes from a newer version; upgrade gym-gridagents")
    place = "".join(f"{part}: " for part in cause["loc"])
    raise EvolverError(f"{study / MANIFEST} is damaged: {place}{cause['msg']}")
