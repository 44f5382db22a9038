"""A short check that a GPU computes what the CPU does."""

import copy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

import apn_core as apn
from apn_core.config import Config, original_config
from apn_core.grammar.model import Grammar
from apn_core.losses import training_losses
from apn_core.model import APN
from apn_lab.data.digits import Data, Digits, as_images
from apn_lab.measure.measures import reconstruction_error
from apn_lab.runs.run import Run
from apn_lab.studies import catalogue
from apn_lab.system import weights
from apn_lab.system.devices import best_device, describe
from apn_lab.train.train import train

TOLERANCE = 1e-3  # on the length of a difference, as a share of the length of the reference


def outputs_and_gradients(model: APN, images: Tensor) -> dict[str, Tensor]:
    parse = model.eval()(images)
    loss = torch.stack(
        list(training_losses(parse, images.to(parse.top.dtype), model.config).values())
    ).sum()
    values = {
        "attention": parse.attention + parse.attention_down,
        "top activations": [parse.top],
        "reconstruction": [parse.reconstruction],
        "generation": [model.generate(top=[0])],
        "gradients": list(
            torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)
        ),
    }
    return {
        name: torch.cat([x.detach().cpu().double().flatten() for x in parts])
        for name, parts in values.items()
    }


def error(found: Tensor, wanted: Tensor) -> float:
    return float(
        (found.cpu() - wanted).norm() / (wanted.norm() + 1e-9)
    )  # the 1e-9 is for an output that is blank


def compare(model: APN, reference: APN, images: Tensor) -> dict[str, float]:
    """The relative error of each of `model`'s outputs, and of its gradients."""
    with torch.backends.cudnn.flags(
        enabled=True, allow_tf32=False
    ):  # or CUDA's convolutions keep only 10 bits
        found, wanted = (
            outputs_and_gradients(model, images),
            outputs_and_gradients(reference, images),
        )
    return {name: error(found[name], wanted[name]) for name in wanted}


def check_shipped(device: torch.device, digits: Digits) -> None:
    """Each shipped model must compute on `device` what it does on the CPU, and take a step of its own recipe there."""
    for name in weights.shipped_files():
        model = weights.load(name)
        config, moved = model.config, copy.deepcopy(model).to(device)
        if isinstance(model, Grammar):
            inputs: Any = [model.generate(seed=seed) for seed in range(4)]
            batch = model.tokens.encode(max(inputs, key=len))[None]
            errors = {"posteriors": error(moved.down(batch), model.down(batch))}
        else:
            pixels = digits.pixels[:16]
            if config.subject == "shapes":  # such a model learns from two objects that lie apart
                pixels = F.pad(pixels, (0, 28, 0, 28)) + F.pad(pixels.flip(0), (28, 0, 28, 0))
            inputs = F.interpolate(pixels.float(), config.image_size, mode="bilinear").byte()
            errors = compare(moved, model.double(), as_images(inputs[:4]))
        if wrong := [part for part, size in errors.items() if not size <= TOLERANCE]:
            raise ValueError(
                f"{device} differs from the CPU by more than {TOLERANCE} in {name}: {', '.join(wrong)}"
            )
        train(replace(config, epochs=1), inputs, inputs[:4], device)
        print(f"  {name}: relative error {max(errors.values()):.1e}")


def check(device: torch.device, data: Data) -> None:
    digits, validation = data.load()
    check_shipped(device, digits)
    configs = {
        "tuned": Config(dim=32, layers=(28, 10), constraints="all", epochs=2),
        "original": original_config(dim=32, layers=(28, 10), constraints="all", epochs=1),
        "tree": apn.tree_config(dim=32, epochs=2),
    }
    for name, config in configs.items():
        model = APN(config)
        before = reconstruction_error(model.eval(), validation.pixels)
        train(model, digits, validation, device)
        scores = catalogue.study_of(Run(config, data)).score(model, device)
        print(
            f"  a new {name} model: training took the MSE from {before:.4f} to {scores['mse']:.4f}"
        )
        if not scores["mse"] < before:
            raise ValueError(f"the {name} model did not learn on {device}")


def main() -> None:
    """Compare this machine's best device with the CPU in double precision, then train and score on it briefly."""
    device = best_device()
    print(
        f"Checking {device}: {describe(device)}"
        + (". No GPU is in use." if device.type == "cpu" else "")
    )
    check(device, Data(2048, 512))
    print("Passed.")
