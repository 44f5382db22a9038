"""The images that trees are trained and scored on."""

from apn_core.lab.data import load_mnist
from apn_core.lab.measures import mean_image_error
from apn_core.lab.runs import Run
from apn_core.lab.studies import Study
from apn_core.lab.trees import scenes, scoring

TRAINING_SEED, VALIDATION_SEED = 0, 2  # of the scenes. Settings were chosen on seed 1, with training digits


def digits(run: Run, test: bool = False) -> Study:
    """Single digits, scored on the validation split."""
    train, validation = run.data.load()
    parts = {"": validation} | ({"test_": load_mnist(test=True)} if test else {})
    seed = run.config.seed
    return Study(train.pixels, validation.pixels, lambda model, on: scoring.on_digits(model, train, parts, seed, on))


def final(run: Run) -> Study:
    """The same, and on MNIST's test set too."""
    return digits(run, test=True)


def of_scenes(train: scenes.Scenes, validation: scenes.Scenes) -> Study:
    mean_image = {"mean_image_mse": mean_image_error(train.pixels, validation.pixels)}
    return Study(train.pixels, validation.pixels, lambda model, _: mean_image | scoring.on_scenes(model, validation))


def two_digits(run: Run) -> Study:
    """Each side of the split has scenes of its own digits, as many as it has digits."""
    train, validation = run.data.load()
    return of_scenes(
        scenes.two_digits(train.pixels, len(train), TRAINING_SEED),
        scenes.two_digits(validation.pixels, len(validation), VALIDATION_SEED),
    )


def two_shapes(run: Run) -> Study:
    return of_scenes(
        scenes.two_shapes(run.data.train, TRAINING_SEED), scenes.two_shapes(run.data.validation, VALIDATION_SEED)
    )
