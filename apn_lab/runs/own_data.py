"""A user's labelled images, as a run holds them in place of MNIST."""

from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from apn_lab.data.digits import Digits
from apn_lab.system import weights

STUDY = "own"  # the study that scores such runs: see fitting/run_data.py
NO_LABEL = -1


@dataclass(frozen=True)
class OwnData:
    """The numbers of training and of held-out images, and a digest of their pixels and labels."""

    train: int
    validation: int
    sha256: str
    # The training and the held-out images. A run that was read from a record lacks them.
    splits: tuple[Digits, Digits] | None = field(default=None, compare=False, repr=False)

    @staticmethod
    def holding(train: Digits, held: Digits) -> "OwnData":
        """The data with these images. Runs on the same images share one copy of them."""
        digest = weights.digest(
            {
                "training pixels": train.pixels,
                "training labels": train.labels,
                "held-out pixels": held.pixels,
                "held-out labels": held.labels,
            }
        )
        return IN_MEMORY.setdefault(digest, OwnData(len(train), len(held), digest, (train, held)))

    def load(self) -> tuple[Digits, Digits]:
        """The training and the held-out images. Some may have `NO_LABEL`."""
        if self.splits is None:
            raise ValueError("a record holds no images: make the Run again, with its data")
        return self.splits


IN_MEMORY: WeakValueDictionary[str, OwnData] = WeakValueDictionary()
