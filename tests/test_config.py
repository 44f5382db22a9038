import dataclasses
import json

import numpy as np
import pytest

from apn_core import Config


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"dim": 0}, "dim"),
        ({"dim": 30}, "multiple of heads"),
        ({"dim": "64"}, "dim"),
        ({"dim": True}, "dim"),
        ({"layers": ()}, "layers"),
        ({"layers": "40x28"}, "layers"),
        ({"layers": (40, 0)}, "layers"),
        ({"constraints": "Sparse"}, "constraints"),
        ({"positions": None}, "positions"),
        ({"patch": 5}, "does not cover"),
        ({"patch": 32}, "does not cover"),
        ({"patch": 4, "stride": 6}, "does not cover"),
        ({"patch": (1, 2, 3)}, "patch"),
        ({"seed": -1}, "seed"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"sparsity_weight": -1}, "sparsity_weight"),
        ({"leaky": "no"}, "leaky"),
    ],
)
def test_a_bad_setting_is_named(settings, named):
    with pytest.raises(ValueError, match=named):
        Config(**settings)


def test_spellings_of_one_config_are_equal():
    spelt = Config(dim=np.int64(64), layers=[40, 28], patch=4, stride=(4, 4), sharpness=3)
    assert spelt == Config() and hash(spelt) == hash(Config())


def test_it_survives_json():
    config = Config(dim=32, layers=(9, 5, 2), patch=(8, 4), stride=4, leaky=True)
    assert Config.from_dict(json.loads(json.dumps(config.to_dict()))) == config


def test_an_unknown_field_is_named():
    with pytest.raises(ValueError, match="dims"):
        Config.from_dict({"dims": 32})


def test_it_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Config().dim = 32
