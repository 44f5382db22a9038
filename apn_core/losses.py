"""The three losses of sections 4.4 and 4.6."""

from torch import Tensor
from torch.nn import functional as F

from apn_core.checks import check_shape, instance
from apn_core.config import Config, sparsity_reading, symmetry_reading
from apn_core.parse import Parse

REWEIGHTING_FLOOR = 0.1  # the ε of Candès, Wakin and Boyd


def check_attention(name: str, attention: Tensor) -> None:
    if (
        instance(name, attention, Tensor).ndim < 2
        or not attention.is_floating_point()
        or not attention.numel()
    ):
        raise ValueError(
            f"{name} must be (..., m, n) floats, not {tuple(attention.shape)} of {attention.dtype}"
        )


def reconstruction_loss(reconstruction: Tensor, images: Tensor, config: Config) -> Tensor:
    """Mean squared error on standardised pixels."""
    check_shape("images", images, instance("config", config, Config).channels, *config.image_size)
    if instance("reconstruction", reconstruction, Tensor).shape != images.shape:
        raise ValueError(
            f"reconstruction must have shape {tuple(images.shape)}, not {tuple(reconstruction.shape)}"
        )
    return F.mse_loss(reconstruction, images.to(reconstruction.device)) / config.pixel_std**2


def symmetry_loss(up: Tensor, down: Tensor, reading: str = "literal") -> Tensor:
    """Mean squared error between (batch, m, n) attention going up and its transpose going down.

    One matrix sums to m and the other to n, so the literal loss is at least (1/m - 1/n)².
    The normalised reading first scales both to the same total, √(mn), and can reach 0.
    """
    check_attention("up", up)
    if instance("down", down, Tensor).shape != up.mT.shape:
        raise ValueError(
            f"down must be shaped like the transpose of up, {tuple(up.mT.shape)}, not {tuple(down.shape)}"
        )
    if symmetry_reading("symmetry", reading) == "normalised":
        ratio = (up.shape[-1] / up.shape[-2]) ** 0.5
        up, down = up * ratio, down / ratio
    return F.mse_loss(up, down.mT)


def sparsity_loss(attention: Tensor, reading: str = "reweighted") -> Tensor:
    """L1 on attention, as a mean over its entries.

    Rows sum to 1, so the literal loss is a constant. Reweighted L1 charges small entries more
    than large ones, by weights that the gradient treats as fixed.
    """
    check_attention("attention", attention)
    if sparsity_reading("sparsity", reading) == "literal":
        return attention.abs().mean()
    return (attention / (attention.detach() + REWEIGHTING_FLOOR)).mean()


def training_losses(parse: Parse, images: Tensor, config: Config) -> dict[str, Tensor]:
    """The terms that `config.constraints` asks for, already weighted. Training minimises their sum."""
    instance("parse", parse, Parse)
    own_losses = instance("config", config, Config).own_losses
    if own_losses:
        return own_losses(parse, images, config)
    terms = {"reconstruction": reconstruction_loss(parse.reconstruction, images, config)}
    for loss in ("sparsity", "symmetry"):
        if getattr(config, loss) != getattr(Config, loss) and config.constraints not in (
            loss,
            "all",
        ):
            raise ValueError(
                f"{loss}={getattr(config, loss)!r} has no effect under constraints={config.constraints!r}"
            )
    levels = (
        parse.heads
        if config.by_head
        else list(zip(parse.attention, parse.attention_down, strict=True))
    )
    for level, (up, down) in enumerate(levels, start=1):
        if config.constraints in ("symmetry", "all"):
            symmetry = config.symmetry_weight * symmetry_loss(up, down, config.symmetry)
            terms["symmetry"] = terms.get("symmetry", 0) + symmetry
        if config.constraints in ("sparsity", "all") and (
            level == len(levels) or not config.sparse_top
        ):
            terms["sparsity"] = terms.get("sparsity", 0) + config.sparsity_weight * sparsity_loss(
                up, config.sparsity
            )
    return terms
