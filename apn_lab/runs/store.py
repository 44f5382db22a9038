"""Where a sweep keeps its records, weights and checkpoints. docs/records.md has the format."""

import hashlib
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from apn_lab.runs.run import Run
from apn_lab.system import weights
from apn_lab.system.files import write_atomically

RECORD_FORMAT = 1
RECORD_FIELDS = (
    "recipe",
    "curves",
    "scores",
    "collapsed",
    "seconds",
    "hardware",
    "versions",
    "commit",
)

Record = dict[str, Any]


def seal(record: Record) -> str:
    """A checksum of all else in a record. It shows an edit, unless the editor computes it again."""
    rest = {name: value for name, value in record.items() if name != "sha256"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


def check_record(record: Record, key: str) -> None:
    """Raises `ValueError` unless `record` is a whole record of the run with this key."""
    run = Run.from_dict(record)
    if run.key != key:
        raise ValueError(f"it describes {record['key']}")
    absent = [name for name in RECORD_FIELDS if name not in record]
    if absent:
        raise ValueError(f"it lacks {absent}")
    scores = record["scores"].values()
    has_scores = bool(scores) and all(math.isfinite(score) for score in scores)
    if len(record["curves"]) not in (0, run.config.epochs) or not has_scores:
        raise ValueError("its curves or scores are incomplete")


def read_record(path: Path) -> Record:
    """A record, checked against its own key and its file name."""
    try:
        record = json.loads(path.read_bytes())
        if record["format"] <= RECORD_FORMAT:
            check_record(record, path.stem)
            return record
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged ({type(error).__name__}: {error})") from error
    raise weights.LaterFormatError(
        f"{path} has record format {record['format']}; this apn_core reads format {RECORD_FORMAT}"
    )


@dataclass(frozen=True)
class Store:
    kept: Path  # runs/ for records, and weights/ for the runs that have a `keep_as` name
    scratch: Path  # checkpoints, all other weights, and damaged records
    shipped: "Store | None" = None  # read when this store lacks a run; never written

    def record_path(self, run: Run) -> Path:
        return self.kept / "runs" / f"{run.key}.json"

    def weights_path(self, run: Run) -> Path:
        if run.keep_as:
            return self.kept / "weights" / f"{run.keep_as}{weights.SUFFIX}"
        return self.scratch_weights_path(run)

    def scratch_weights_path(self, run: Run) -> Path:
        return self.scratch / "weights" / f"{run.key}{weights.SUFFIX}"

    def checkpoint_path(self, run: Run) -> Path:
        return self.scratch / "checkpoints" / f"{run.key}{weights.SUFFIX}"

    def holder(self, run: Run) -> "Store | None":
        """The store that has finished `run`: it has the record, and any weights to be kept."""
        lacks_weights = run.keep_as and not self.weights_path(run).exists()
        if self.record_path(run).exists() and not lacks_weights:
            return self
        return self.shipped.holder(run) if self.shipped else None

    def find(self, run: Run) -> Record | None:
        """The record of `run`, or None if it has not been run."""
        holder = self.holder(run)
        return read_record(holder.record_path(run)) if holder else None

    def record(self, run: Run) -> Record:
        """The record of `run`, which must exist."""
        record = self.find(run)
        if record is None:
            raise ValueError(
                f"{run.key} has not been run: there is no finished record in {self.kept / 'runs'}"
            )
        return record

    def weights_file(self, run: Run) -> Path:
        """Where the weights of `run` are read from, which may be the shipped store."""
        return (self.holder(run) or self).weights_path(run)

    def model(self, run: Run) -> Any:
        """The network that `run` produced."""
        # An untrained APN follows from its seed. An untrained grammar depends on its data too.
        if run.config.epochs == 0 and not run.is_grammar:
            return run.variant.network(run.config).eval()
        path = self.weights_file(run)
        own_network = run.variant.network(run.config) if run.variant else None
        model = weights.load(path, into=own_network)
        if model.config != run.config:
            raise ValueError(
                f"{path} holds another config than {run.key}: delete it to train it again"
            )
        return model

    def best(self, seeds: Iterable[Run], name: str) -> list[Run]:
        """Of a grammar's `seeds`, that with the least held-out code length, to be kept as `name`.

        The list is empty if none has finished.
        """
        finished = [run for run in seeds if self.holder(run)]
        finished.sort(key=lambda run: self.record(run)["curves"][-1]["validation_bits"])
        return [replace(run, keep_as=name) for run in finished[:1]]

    def keep(self, run: Run) -> None:
        """Give a finished run its `keep_as` name. If its weights are gone, it counts as not run."""
        spare = self.scratch_weights_path(run)
        kept = self.weights_path(run)
        if spare.exists():
            write_atomically(kept, spare.read_bytes())
        elif kept.exists() and weights.load(kept).config != run.config:
            kept.unlink()

    def check_seals(self, runs: Iterable[Run]) -> None:
        """Raises `ValueError` if a record was edited. One without a checksum passes."""
        edited = []
        for run in runs:
            record = self.record(run)
            if record.get("sha256") not in (None, seal(record)):
                edited.append(record["key"])
        if edited:
            raise ValueError(
                f"these records were edited after they were written: {', '.join(edited)}"
            )

    def files(self, runs: Iterable[Run]) -> list[Path]:
        """Every file that this store writes for `runs`."""
        files = []
        for run in runs:
            files += [self.record_path(run), self.weights_path(run), self.checkpoint_path(run)]
        return files

    def save(self, run: Run, record: Record, content: bytes) -> None:
        """Write the weights first and the record last, so that a record stands for a whole run."""
        if run.config.epochs or run.keep_as or (run.is_grammar and content):
            self.record_path(run).unlink(missing_ok=True)
            self.scratch_weights_path(run).unlink(missing_ok=True)  # or `keep` could bring it back
            write_atomically(self.weights_path(run), content)
        sealed = record | {"sha256": seal(record)}
        text = json.dumps(sealed, indent=1, allow_nan=False)
        write_atomically(self.record_path(run), text + "\n")
        # The checkpoint goes, with anything that a killed writer left of it.
        for leftover in self.checkpoint_path(run).parent.glob(f"{run.key}.*"):
            leftover.unlink(missing_ok=True)
