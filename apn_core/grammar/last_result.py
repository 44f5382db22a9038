"""Keeping what follows from a grammar's weights alone, which takes longer than a short parse."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from torch import Tensor, nn

Result = TypeVar("Result")


class LastResult(Generic[Result]):
    """The result of a computation, which is done again only when its weights have changed."""

    def __init__(self) -> None:
        self.last: tuple[Tensor, Result] | None = None

    def get(self, weights: Iterable[Tensor], compute: Callable[[], Result]) -> Result:
        now = nn.utils.parameters_to_vector(weights)
        if self.last is not None:
            before, result = self.last
            if before.device == now.device and before.dtype == now.dtype and before.equal(now):
                return result
        result = compute()
        self.last = (now, result)
        return result
