"""Where a sweep keeps its records, weights and checkpoints."""

import hashlib
import json
import math
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from apn_core import weights
from apn_core.base import Network
from apn_core.files import write_atomically
from apn_core.model import APN
from apn_lab.runs.run import Run
from apn_lab.runs.studies import required_scores, shipped_model
from apn_lab.system import paths

RECORD_FORMAT = 1
RECORD_FIELDS = ("recipe", "curves", "scores", "collapsed", "seconds", "hardware", "versions", "commit")

Record = dict[str, Any]


class DamagedRecordError(ValueError):
    """A record cannot be read, or is not the record of the run that it is filed under."""


def seal(record: Record) -> str:
    """A checksum of all else in a record. It shows an edit, though not one by somebody who computes it again."""
    rest = {name: value for name, value in record.items() if name != "sha256"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


def read_record(path: Path) -> Record:
    """A record, checked against its own key and its file name."""
    try:
        record = json.loads(path.read_bytes())
        if (found := record["format"]) <= RECORD_FORMAT:
            if (run := Run.from_dict(record)).key != path.stem:
                raise ValueError(f"it describes {record['key']}")
            absent = [name for name in RECORD_FIELDS if name not in record]
            if absent := absent or [name for name in required_scores(run) if name not in record["scores"]]:
                raise ValueError(f"it lacks {absent}")
            whole = len(record["curves"]) == (0 if shipped_model(run) else run.config.epochs)
            if not whole or not all(map(math.isfinite, record["scores"].values())):
                raise ValueError("its curves or scores are incomplete")
            return record
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DamagedRecordError(f"{path} is damaged ({type(error).__name__}: {error})") from error
    raise ValueError(f"{path} has record format {found}; this apn_core reads format {RECORD_FORMAT}")


@dataclass(frozen=True)
class Store:
    kept: Path  # runs/ for records, and weights/ for the runs that have a `keep_as` name
    scratch: Path  # checkpoints, all other weights, and damaged records
    shipped: "Store | None" = None  # read when this store lacks a run; never written

    def record_path(self, run: Run) -> Path:
        return self.kept / "runs" / f"{run.key}.json"

    def weights_path(self, run: Run) -> Path:
        return (self.kept if run.keep_as else self.scratch) / "weights" / f"{run.keep_as or run.key}{weights.SUFFIX}"

    def checkpoint_path(self, run: Run) -> Path:
        return self.scratch / "checkpoints" / f"{run.key}{weights.SUFFIX}"

    def holder(self, run: Run) -> "Store | None":
        """The store that has finished `run`: its record, and its weights if they are to be kept."""
        if self.record_path(run).exists() and (not run.keep_as or self.weights_path(run).exists()):
            return self
        return self.shipped.holder(run) if self.shipped else None

    def find(self, run: Run) -> Record | None:
        """The record of `run`, or None if it has not been run."""
        holder = self.holder(run)
        return read_record(holder.record_path(run)) if holder else None

    def is_done(self, run: Run) -> bool:
        """Whether `run` has a record. Raises `DamagedRecordError` if that, or its weights file, cannot be read."""
        if (done := self.find(run) is not None) and (path := self.weights_file(run)).exists():
            try:
                weights.read_safetensors(path)
            except ValueError as error:
                raise DamagedRecordError(str(error)) from error
        return done

    def record(self, run: Run) -> Record:
        """The record of `run`, which must exist."""
        if record := self.find(run):
            return record
        raise ValueError(f"{run.key} has not been run: there is no finished record in {self.kept / 'runs'}")

    def weights_file(self, run: Run) -> Path:
        """Where the weights of `run` are read from, which may be the shipped store."""
        return (self.holder(run) or self).weights_path(run)

    def model(self, run: Run) -> Network:
        """The network that `run` produced."""
        if run.config.epochs == 0:
            return APN(run.config).eval()
        path = self.weights_file(run)
        model = weights.load(path)
        if model.config != run.config:
            raise ValueError(f"{path} holds another config than {run.key}: delete it to train it again")
        return model

    def lock(self, run: Run) -> FileLock:
        """Held while `run` is being made. The system frees it when its holder dies.

        It lives in the cache, because Google Drive and some network disks cannot lock.
        """
        place = hashlib.sha256(str(self.kept.resolve()).encode()).hexdigest()[:12]
        return FileLock(paths.cache() / "locks" / f"{place}-{run.key}.lock", thread_local=False)

    def prepare(self, run: Run) -> str:
        """Under the lock: clear what a killed writer left. Returns a token by which a worker knows this disk."""
        for path in (self.record_path(run), self.weights_path(run), self.checkpoint_path(run)):
            for partial in path.parent.glob(f"{path.name}.*.partial"):
                partial.unlink(missing_ok=True)
        marker = self.checkpoint_path(run).with_suffix(".marker")
        write_atomically(marker, token := uuid.uuid4().hex)
        return token

    def set_aside(self, run: Run) -> None:
        """Move a damaged record out of the way, keeping its bytes."""
        path = self.record_path(run)
        write_atomically(self.scratch / "damaged" / path.name, path.read_bytes())
        path.unlink()

    def save(self, run: Run, record: Record, content: bytes) -> None:
        """Weights first and the record last, so that a record always stands for a whole run."""
        if run.config.epochs or run.keep_as:
            self.record_path(run).unlink(missing_ok=True)
            write_atomically(self.weights_path(run), content)
        sealed = record | {"sha256": seal(record)}
        write_atomically(self.record_path(run), json.dumps(sealed, indent=1, allow_nan=False) + "\n")
        for leftover in (self.checkpoint_path(run), self.checkpoint_path(run).with_suffix(".marker")):
            leftover.unlink(missing_ok=True)
