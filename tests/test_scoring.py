import numpy as np
import pytest
import torch
from helpers import tiny

import apn_core as apn
from apn_lab.data.digits import Digits
from apn_lab.measure import measures, plain_probe, scoring


def test_the_mlp_probe_solves_what_the_linear_one_cannot():
    points = torch.randn(9000, 2, generator=torch.Generator().manual_seed(0))
    labels = (points.prod(dim=1) > 0).long()
    accuracy = {
        kind: apn.probe_accuracy(
            apn.fit_probe(points[:8000], labels[:8000], kind), points[8000:], labels[8000:]
        )
        for kind in ("mlp", "linear")
    }
    assert accuracy["mlp"] > 90 and accuracy["linear"] < 70


def test_a_probe_explains_bad_input():
    with pytest.raises(ValueError, match="one label for each"):
        apn.fit_probe(torch.zeros(5, 3), torch.zeros(4).long())
    with pytest.raises(ValueError, match="whole numbers"):
        apn.fit_probe(torch.zeros(5, 3), torch.zeros(5))
    with pytest.raises(ValueError, match="kind"):
        apn.make_probe("svm", 3, 2)


def test_each_cluster_gets_its_own_label():
    assert scoring.matched_accuracy(np.array([2, 2, 0, 1]), np.array([0, 0, 1, 2])) == 100
    assert scoring.matched_accuracy(np.array([0, 0, 1, 1, 1]), np.array([0, 0, 0, 0, 1])) == 60


def test_clusters_that_are_named_on_other_images_get_no_credit_by_chance():
    known = np.array([0, 0, 1, 1]), np.array([7, 7, 9, 9])
    assert scoring.matched_accuracy(np.array([0, 1]), np.array([9, 7])) == 100
    assert scoring.matched_accuracy(np.array([0, 1, 2, 1]), np.array([9, 7, 7, 9]), known) == 25


def test_attention_measures_on_known_matrices():
    uniform = measures.level_measures(torch.full((4, 2, 4), 0.25), torch.full((4, 4, 2), 0.5))
    assert (uniform["spread"], uniform["variation"], uniform["peak"]) == pytest.approx((1, 0, 0.25))
    moving = torch.eye(4)[:, None].repeat(1, 2, 1)  # in image i, both parents read child i
    found = measures.level_measures(moving, moving.mT)
    expected = {
        "spread": 0.25,
        "peak": 1,
        "variation": 0.75,
        "same_winners": 0.5,
        "winners_share": 0.5,
    }
    assert found == pytest.approx(expected | {"asymmetry": 0, "agreement": 1})


def test_the_mean_image_comes_from_the_training_side():
    black = torch.zeros(4, 1, 2, 2, dtype=torch.uint8)
    white = torch.full_like(black, 255)
    assert measures.mean_image_error(torch.cat([black, white]), white) == pytest.approx(0.25)


def test_swapping_tops_tells_a_leak_from_a_code():
    train, validation = (side.pixels for side in apn.Data(2048, 128).load())
    ratios = {}
    for leaky in (False, True):
        model, _ = apn.train(tiny(leaky=leaky, learning_rate=3e-3, epochs=3), train, validation)
        ratios[leaky] = measures.swapped_error(model, validation) / measures.mean_image_error(
            train, validation
        )
    assert ratios[True] < 0.7 and ratios[False] > 1


@pytest.mark.filterwarnings("ignore:invalid value", "ignore:Number of distinct clusters")
def test_a_blind_model_is_flagged_and_scores_at_chance(digits):
    model = apn.APN(tiny())
    with torch.no_grad():
        model.embedding.zero_()
    scores = scoring.score(model, *digits)
    assert scores["attention_mlp"] < 20 and scores["top_mlp"] < 20
    assert len(scoring.collapse(scores)) == 3
    assert (
        scoring.collapse(scores | {"mse": 0.01, "level1_variation": 0.3, "level2_variation": 0.3})
        == []
    )


def test_the_plain_probe_loses_a_faint_signal_until_its_statistics_are_refreshed():
    generator = torch.Generator().manual_seed(0)
    labels = torch.randint(10, (3000,), generator=generator)
    signal = torch.randn(10, 500, generator=generator)[labels] + torch.randn(
        3000, 500, generator=generator
    )
    train, validation = (
        Digits(torch.zeros(len(part), 1, 1, 1), part) for part in labels.split([2560, 440])
    )
    state = torch.get_rng_state()
    clear, faint = (
        plain_probe.plain_scores("top", x, train, validation, 0)
        for x in (signal, 1 + 1e-3 * signal)
    )
    assert clear["plain_top_mlp"] > 95 and clear["plain_top_swing"] < 2
    assert faint["plain_top_mlp"] < 70 and faint["plain_top_refreshed"] > 95
    assert torch.equal(state, torch.get_rng_state())


def test_looking_at_a_probe_between_epochs_does_not_change_it():
    points = torch.randn(600, 4, generator=torch.Generator().manual_seed(0))
    labels = (points[:, 0] > 0).long()
    looks = []
    watched = apn.fit_probe(
        points, labels, epochs=3, after_epoch=lambda probe: looks.append(probe(points))
    )
    torch.testing.assert_close(
        watched.state_dict(), apn.fit_probe(points, labels, epochs=3).state_dict()
    )
    assert len(looks) == 3


def test_a_leaky_model_and_pixels_meet_the_plain_probe(digits):
    scores = scoring.score(apn.APN(tiny(leaky=True)), *digits) | scoring.score_pixels(
        *digits, 0, torch.device("cpu")
    )
    without = {name: value for name, value in scores.items() if not name.startswith("plain_")}
    assert scores.keys() - without.keys() == set(plain_probe.NAMES)
