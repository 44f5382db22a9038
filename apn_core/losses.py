"""The three losses of sections 4.4 and 4.6."""

from torch import Tensor
from torch.nn import functional as F

from apn_core.base import Parse
from apn_core.checks import explained
from apn_core.config import Config, choice
from apn_core.tree.losses import parse_losses

REWEIGHTING_FLOOR = 0.1  # the ε of Candès, Wakin and Boyd


@explained
def reconstruction_loss(reconstruction: Tensor, images: Tensor, config: Config) -> Tensor:
    """Mean squared error on standardised pixels."""
    return F.mse_loss(reconstruction, images.to(reconstruction.device)) / config.pixel_std**2


@explained
def symmetry_loss(up: Tensor, down: Tensor, reading: str = "literal") -> Tensor:
    """Mean squared error between (batch, m, n) attention going up and its transpose going down.

    One matrix sums to m and the other to n, so the literal loss is at least (1/m - 1/n)².
    The normalised reading first scales both to the same total, √(mn), and can reach 0.
    """
    if choice("symmetry", reading) == "normalised":
        ratio = (up.shape[-1] / up.shape[-2]) ** 0.5
        up, down = up * ratio, down / ratio
    return F.mse_loss(up, down.mT)


@explained
def sparsity_loss(attention: Tensor, reading: str = "reweighted") -> Tensor:
    """L1 on attention, as a mean over its entries.

    Rows sum to 1, so the literal loss is a constant. Reweighted L1 charges small entries more
    than large ones, by weights that the gradient treats as fixed.
    """
    if choice("sparsity", reading) == "literal":
        return attention.abs().mean()
    return (attention / (attention.detach() + REWEIGHTING_FLOOR)).mean()


@explained
def training_losses(parse: Parse, images: Tensor, config: Config) -> dict[str, Tensor]:
    """The terms that `config.constraints` asks for, already weighted. Training minimises their sum."""
    if config.tree:
        return parse_losses(parse, images.to(parse.top))
    terms = {"reconstruction": reconstruction_loss(parse.reconstruction, images, config)}
    for up, down in parse.heads if config.by_head else zip(parse.attention, parse.attention_down, strict=True):
        if config.constraints in ("symmetry", "all"):
            terms["symmetry"] = terms.get("symmetry", 0) + config.symmetry_weight * symmetry_loss(
                up, down, config.symmetry
            )
        if config.constraints in ("sparsity", "all"):
            terms["sparsity"] = terms.get("sparsity", 0) + config.sparsity_weight * sparsity_loss(up, config.sparsity)
    return terms
