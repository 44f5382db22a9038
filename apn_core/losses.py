"""The three losses of sections 4.4 and 4.6."""

from torch import Tensor
from torch.nn import functional as F

from apn_core.checks import check_shape, instance
from apn_core.config import Config, sparsity_reading, symmetry_reading
from apn_core.parse import Parse

REWEIGHTING_FLOOR = 0.1  # the ε of Candès, Wakin and Boyd


def check_attention(name: str, attention: Tensor) -> None:
    instance(name, attention, Tensor)
    if attention.ndim < 2 or not attention.is_floating_point() or not attention.numel():
        shape = tuple(attention.shape)
        raise ValueError(f"{name} must be (..., m, n) floats, not {shape} of {attention.dtype}")


def reconstruction_loss(reconstruction: Tensor, images: Tensor, config: Config) -> Tensor:
    """Mean squared error on standardised pixels."""
    instance("config", config, Config)
    check_shape("images", images, config.channels, *config.image_size)
    instance("reconstruction", reconstruction, Tensor)
    if reconstruction.shape != images.shape:
        raise ValueError(
            f"reconstruction must have shape {tuple(images.shape)}, "
            f"not {tuple(reconstruction.shape)}"
        )
    error = F.mse_loss(reconstruction, images.to(reconstruction.device))
    return error / config.pixel_std**2


def symmetry_loss(up: Tensor, down: Tensor, reading: str = "literal") -> Tensor:
    """Mean squared error between (batch, m, n) attention going up and its transpose going down.

    One matrix sums to m and the other to n, so the literal loss is at least (1/m - 1/n)².
    The normalised reading first scales both to the same total, √(mn), and can reach 0.
    """
    check_attention("up", up)
    instance("down", down, Tensor)
    if down.shape != up.mT.shape:
        raise ValueError(
            f"down must be shaped like the transpose of up, {tuple(up.mT.shape)}, "
            f"not {tuple(down.shape)}"
        )
    if symmetry_reading("symmetry", reading) == "normalised":
        parents, children = up.shape[-2:]
        ratio = (children / parents) ** 0.5
        up = up * ratio
        down = down / ratio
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


def check_readings_are_used(config: Config) -> None:
    """Refuse a reading of a loss that the constraints do not ask for."""
    for loss in ("sparsity", "symmetry"):
        reading = getattr(config, loss)
        if reading != getattr(Config, loss) and config.constraints not in (loss, "all"):
            raise ValueError(
                f"{loss}={reading!r} has no effect under constraints={config.constraints!r}"
            )


def training_losses(parse: Parse, images: Tensor, config: Config) -> dict[str, Tensor]:
    """The weighted terms that `config.constraints` asks for. Training minimises their sum."""
    instance("parse", parse, Parse)
    instance("config", config, Config)
    if config.own_losses:
        return config.own_losses(parse, images, config)
    terms = {"reconstruction": reconstruction_loss(parse.reconstruction, images, config)}
    check_readings_are_used(config)

    # A level is the attention between two neighbouring layers, going up and going down.
    if config.by_head:
        levels = parse.heads
    else:
        levels = list(zip(parse.attention, parse.attention_down, strict=True))

    for level, (up, down) in enumerate(levels, start=1):
        if config.constraints in ("symmetry", "all"):
            symmetry = config.symmetry_weight * symmetry_loss(up, down, config.symmetry)
            terms["symmetry"] = terms.get("symmetry", 0) + symmetry
        is_left_free = config.sparse_top and level < len(levels)
        if config.constraints in ("sparsity", "all") and not is_left_free:
            sparsity = config.sparsity_weight * sparsity_loss(up, config.sparsity)
            terms["sparsity"] = terms.get("sparsity", 0) + sparsity
    return terms
