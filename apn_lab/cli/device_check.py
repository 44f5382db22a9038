"""A short check that a GPU computes what the CPU does."""

import copy

import torch
from torch import Tensor

from apn_core.base import Network
from apn_core.config import Config, original_config, tree_config
from apn_core.losses import training_losses
from apn_core.model import APN
from apn_lab.data.digits import Data
from apn_lab.measure.measures import reconstruction_error
from apn_lab.measure.scoring import score
from apn_lab.measure.tree_scoring import on_digits
from apn_lab.system.devices import best_device, describe
from apn_lab.train.training import train

TOLERANCE = 1e-3  # on the length of a difference, as a share of the length of the reference
CONFIGS = {
    "tuned": Config(dim=32, layers=(28, 10), constraints="all", epochs=2),
    "original": original_config(dim=32, layers=(28, 10), constraints="all", epochs=1),
    "tree": tree_config(dim=32, epochs=2),
}


def outputs_and_gradients(model: Network, images: Tensor) -> dict[str, Tensor]:
    parse = model.eval()(images)
    loss = torch.stack(list(training_losses(parse, images.to(parse.top.dtype), model.config).values())).sum()
    values = {
        "attention": parse.attention + parse.attention_down,
        "top activations": [parse.top],
        "reconstruction": [parse.reconstruction],
        "generation": [model.generate(top=[0])],
        "gradients": list(torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)),
    }
    return {name: torch.cat([x.detach().cpu().double().flatten() for x in parts]) for name, parts in values.items()}


def compare(model: Network, reference: Network, images: Tensor) -> dict[str, float]:
    """The relative error of each of `model`'s outputs, and of its gradients."""
    found, wanted = outputs_and_gradients(model, images), outputs_and_gradients(reference, images)
    return {name: ((found[name] - wanted[name]).norm() / wanted[name].norm()).item() for name in wanted}


def check(device: torch.device, data: Data) -> None:
    digits, validation = data.load()
    held = {"": validation}
    for name, config in CONFIGS.items():
        model = APN(config)
        errors = compare(copy.deepcopy(model).to(device), copy.deepcopy(model).double(), validation.images(8))
        if wrong := [part for part, error in errors.items() if not error <= TOLERANCE]:
            raise ValueError(f"{device} differs from the CPU by more than {TOLERANCE} in {name}: {', '.join(wrong)}")
        before = reconstruction_error(model.eval(), validation.pixels)
        train(model, digits, validation, device)
        scores = on_digits(model, digits, held, 0, device) if config.tree else score(model, digits, validation)
        after, worst = scores["mse"], max(errors.values())
        print(f"  {name}: relative error {worst:.1e}; training took the MSE from {before:.4f} to {after:.4f}")
        if not after < before:
            raise ValueError(f"the {name} model did not learn on {device}")


def main() -> None:
    """Compare this machine's best device with the CPU in double precision, then train and score on it briefly."""
    device = best_device()
    print(f"Checking {device}: {describe(device)}" + (". No GPU is in use." if device.type == "cpu" else ""))
    check(device, Data(2048, 512))
    print("Passed.")
