"""A one-minute check that a GPU computes what the CPU does."""

import copy

import torch
from torch import Tensor

from apn_core.config import Config
from apn_core.lab.data import Data
from apn_core.lab.devices import best_device, describe
from apn_core.lab.measures import mean_image_error
from apn_core.lab.scoring import score
from apn_core.lab.training import train
from apn_core.losses import training_losses
from apn_core.model import APN

TOLERANCE = 1e-3  # on the length of a difference, as a share of the length of the reference


def outputs_and_gradients(model: APN, images: Tensor) -> dict[str, Tensor]:
    images = images.to(model.embedding)
    parse = model(images)
    loss = torch.stack(list(training_losses(parse, images, model.config).values())).sum()
    values = {
        "attention": parse.attention + parse.attention_down,
        "top activations": [parse.top],
        "reconstruction": [parse.reconstruction],
        "generation": [model.generate(top=[0])],
        "gradients": list(torch.autograd.grad(loss, list(model.parameters()))),
    }
    return {name: torch.cat([x.detach().cpu().double().flatten() for x in parts]) for name, parts in values.items()}


def compare(model: APN, reference: APN, images: Tensor) -> dict[str, float]:
    """The relative error of each of `model`'s outputs, and of its gradients."""
    found, wanted = outputs_and_gradients(model, images), outputs_and_gradients(reference, images)
    return {name: ((found[name] - wanted[name]).norm() / wanted[name].norm()).item() for name in wanted}


def main() -> None:
    """Compare this machine's best device with the CPU in double precision, then train and score on it briefly."""
    device = best_device()
    print(f"Checking {device}: {describe(device)}" + (". No GPU is in use." if device.type == "cpu" else ""))
    digits, validation = Data(4096, 512).load()
    model = APN(Config(dim=32, layers=(28, 10), constraints="all", epochs=2))
    errors = compare(copy.deepcopy(model).to(device), copy.deepcopy(model).double(), validation.images(32))
    for name, error in errors.items():
        print(f"  {name}: relative error {error:.1e}")
    if wrong := [name for name, error in errors.items() if not error <= TOLERANCE]:
        raise ValueError(f"{device} differs from the CPU by more than {TOLERANCE} in: {', '.join(wrong)}")
    trained, _ = train(Config(dim=32, layers=(28, 10), epochs=2), digits.pixels, validation.pixels, device)
    mse, trivial = score(trained, digits, validation)["mse"], mean_image_error(digits.pixels, validation.pixels)
    print(f"  after a short training: MSE {mse:.4f}, against {trivial:.4f} for the mean image")
    if not mse < trivial:
        raise ValueError(f"a model trained on {device} did not learn")
    print("Passed.")
