"""The fast path, as far as a CPU can test it. stand_in_graph.py plays the part of CUDA's graphs."""

import io

import pytest
import stand_in_graph
import torch
from helpers import TINY, store_in, tiny_run
from stand_in_graph import Recording
from torch.nn.utils import parameters_to_vector

import apn_core as apn
from apn_lab.data.pixel_file import PixelFile
from apn_lab.measure import measures, scoring
from apn_lab.runs import profiles
from apn_lab.runs.run import Run
from apn_lab.studies.thesis.runs import Plan
from apn_lab.sweep import stacks, sweep
from apn_lab.sweep.dispatch import SweepError
from apn_lab.system import graphs
from apn_lab.train import checkpoints, reconstruction, stacking
from apn_lab.train.loop import Training, minimise
from apn_lab.train.reconstruction import Reconstruction

pytestmark = pytest.mark.filterwarnings("error:.*without the fast path")

BATCH = 8
IMAGES = 4 * BATCH + 3  # so the last batch is short
STEPS = 2 * 5  # in two epochs


def config_of(seed=0, constraints="none", **changes):
    """The original recipe, which has dropout, at a tiny size."""
    settings = TINY | {"epochs": 2, "batch_size": BATCH, "seed": seed, "constraints": constraints}
    return apn.original_config(**settings | changes)


ONE = config_of()
SEVERAL = [config_of(0, "none"), config_of(1, "all"), config_of(2, "sparsity")]


@pytest.fixture(scope="module")
def pixels(digits):
    return digits[0].pixels[:IMAGES]


@pytest.fixture
def fast(monkeypatch):
    stand_in_graph.install(monkeypatch)
    monkeypatch.setenv("APN_FAST", "stack")


def training_of(config, pixels, checkpoint=None):
    return Training(Reconstruction(apn.APN(config), pixels), pixels[:4], checkpoint)


def trained_plainly(config, pixels):
    training = training_of(config, pixels)
    minimise(training, training.step, lambda epochs: None)
    return training.objective.model, training.curves


@pytest.fixture(scope="module")
def plain(pixels):
    return {config: trained_plainly(config, pixels) for config in SEVERAL}


def vector(model):
    return parameters_to_vector(model.parameters()).detach()


def assert_alike(model, curves, plain_model, plain_curves):
    moved = vector(plain_model) - vector(type(model)(model.config))
    assert (vector(model) - vector(plain_model)).norm() < 0.005 * moved.norm()
    for row, plain_row in zip(curves, plain_curves, strict=True):
        assert list(row) == list(plain_row)
        assert row | {"seconds": 0} == pytest.approx(plain_row | {"seconds": 0}, rel=1e-4)


# ---- One run ----


def test_nothing_is_captured_or_stacked_by_default(fast, monkeypatch, pixels, digits):
    monkeypatch.delenv("APN_FAST")
    apn.train(ONE, pixels, pixels, "cpu")
    apn.fit_probe(digits[0].images().flatten(1), digits[0].labels, epochs=1)
    assert Recording.replays == 0
    assert stacks.stacks_of([tiny_run(), tiny_run(seed=1)]) == []


def test_a_bad_switch_is_named(monkeypatch, pixels):
    monkeypatch.setenv("APN_FAST", "yes")
    with pytest.raises(ValueError, match="APN_FAST must be one of off, stack, streams"):
        apn.train(ONE, pixels, pixels, "cpu")


def test_a_captured_run_has_the_plain_runs_masks_and_weights(fast, pixels, plain):
    assert_alike(*apn.train(ONE, pixels, pixels[:4], "cpu"), *plain[ONE])
    assert Recording.replays > STEPS  # every step, and some of the trial's


def test_images_that_stay_on_disk_as_in_fit_are_captured_too(fast, pixels, plain):
    on_disk = PixelFile(io.BytesIO(pixels.numpy().tobytes()), (1, 28, 28), torch.arange(IMAGES))
    assert_alike(*apn.train(ONE, on_disk, pixels[:4], "cpu"), *plain[ONE])
    assert Recording.replays > STEPS


def test_a_last_batch_of_one_image_takes_its_own_number_of_masks(fast, pixels):
    config = config_of(leaky=True)
    few = pixels[: BATCH + 1]
    assert_alike(*apn.train(config, few, few[:4], "cpu"), *trained_plainly(config, few))


def test_a_graph_follows_a_learning_rate_that_changes(fast, monkeypatch, pixels):
    def pace(objective):
        return 1 / (1 + objective.model.layers.output_bias.abs().sum().item() * 50)

    monkeypatch.setattr(Reconstruction, "pace", pace)
    assert_alike(*apn.train(ONE, pixels, pixels[:4], "cpu"), *trained_plainly(ONE, pixels))


def scaled_by(monkeypatch, factor):
    """Slip a factor, which is a function of the images, into the package's own loss."""

    def losses(parse, images, config):
        terms = apn.training_losses(parse, images, config)
        return {name: factor(images) * term for name, term in terms.items()}

    monkeypatch.setattr(reconstruction, "training_losses", losses)


@pytest.mark.parametrize(
    ("factor", "cause"),
    [
        (lambda images: images.mean().item(), "not permitted when the stream is capturing"),
        (lambda images: images.mean().tolist(), "first losses differ"),  # which a graph freezes
    ],
)
def test_a_step_that_a_graph_gets_wrong_leaves_exactly_the_plain_run(
    fast, monkeypatch, pixels, factor, cause
):
    scaled_by(monkeypatch, factor)
    with pytest.warns(UserWarning, match=f"without the fast path, because .*{cause}"):
        model, _ = apn.train(ONE, pixels, pixels, "cpu")
    assert vector(model).equal(vector(trained_plainly(ONE, pixels)[0]))


def test_the_trial_notices_wrong_updates_behind_right_losses():
    model = torch.nn.Linear(2, 1)
    before = vector(model)

    def steps(size):
        model.bias.data += size
        return [{"loss": torch.ones(())}]

    graphs.trial(lambda: steps(1.0), lambda: steps(1.001), [model], [])
    with pytest.raises(graphs.NotFastError, match="first updates differ"):
        graphs.trial(lambda: steps(1.0), lambda: steps(1.1), [model], [])
    assert vector(model).equal(before)


def test_a_users_own_routing_and_loss_see_every_step_once(fast, pixels):
    calls = []

    def growing(parse, images):
        calls.append(len(images))
        return len(calls) * parse.top.square().mean()

    model = apn.APN(ONE, routing=lambda scores: scores.softmax(dim=-2))
    with pytest.warns(UserWarning, match="freeze any Python value in the routing .* or the loss"):
        _, curves = apn.train(model, pixels, pixels, "cpu", extra_loss=growing)
    assert len(calls) == STEPS
    assert curves[1]["extra"] > curves[0]["extra"]


def test_a_grammar_of_strokes_has_a_graph_for_each_length(fast, monkeypatch):
    random = torch.Generator().manual_seed(0)
    characters = [torch.rand(1 + n % 3, 4, 2, generator=random).tolist() for n in range(15)]
    sizes = {"members": 2, "inner": 3, "leaves": 3, "dim": 8, "batch_size": 2, "epochs": 2}
    config = apn.grammar_config(tokens="strokes", **sizes)
    captured = apn.train(config, characters, characters[:3], "cpu")
    assert Recording.replays >= 2 * 9 - 6  # each of 3 lengths has a full and a short batch
    monkeypatch.delenv("APN_FAST")
    assert_alike(*captured, *apn.train(config, characters, characters[:3], "cpu"))


def test_a_grammar_of_words_says_that_it_takes_the_plain_path(fast):
    config = apn.grammar_config(members=1, inner=3, leaves=3, vocabulary=9, epochs=1)
    with pytest.warns(UserWarning, match="without the fast path, because it takes no grammar but"):
        apn.train(config, [["a", "cat"]] * 4, [["a", "cat"]], "cpu")
    assert Recording.replays == 0


@pytest.mark.parametrize("kind", ["mlp", "linear"])
def test_a_captured_probe_is_the_plain_probe(fast, monkeypatch, digits, kind):
    features = digits[0].images(203).flatten(1)
    settings = {"kind": kind, "epochs": 2, "batch_size": 50}  # its learning rate falls to 0
    captured = apn.fit_probe(features, digits[0].labels[:203], **settings)
    assert Recording.replays > 2 * 4
    monkeypatch.delenv("APN_FAST")
    usual = apn.fit_probe(features, digits[0].labels[:203], **settings)
    torch.testing.assert_close(captured(features), usual(features), rtol=0, atol=0.01)


def test_larger_batches_change_no_score(monkeypatch, digits):
    model = apn.APN(ONE).eval()
    usual = scoring.label_free(model, *digits)
    features = scoring.raw_features(model, "top", digits[0].pixels)
    monkeypatch.setenv("APN_FAST", "stack")
    assert measures.batch_size(model) > measures.BATCH
    assert scoring.label_free(model, *digits) == pytest.approx(usual, rel=1e-4, abs=1e-6)
    torch.testing.assert_close(scoring.raw_features(model, "top", digits[0].pixels), features)


# ---- Several runs ----


@pytest.mark.parametrize("mode", ["stack", "streams"])
def test_runs_that_train_together_end_as_they_do_alone(fast, monkeypatch, pixels, plain, mode):
    monkeypatch.setenv("APN_FAST", mode)
    runs = [training_of(config, pixels) for config in SEVERAL]
    stacking.train_together(runs)
    for run in runs:
        assert_alike(run.objective.model, run.curves, *plain[run.config])
    graphs_a_step = {"stack": 1, "streams": len(runs)}[mode]
    assert STEPS < Recording.replays / graphs_a_step < 2 * STEPS


@pytest.mark.parametrize("written", [2, 3])
def test_a_resumed_stack_ends_as_an_unbroken_one(monkeypatch, pixels, tmp_path, written):
    """With 3 checkpoints written, one run is an epoch ahead of the other."""
    configs = SEVERAL[:2]
    unbroken = [training_of(config, pixels) for config in configs]
    stacking.train_together(unbroken)

    def from_checkpoints():
        return [training_of(config, pixels, tmp_path / str(config.seed)) for config in configs]

    writers = iter([checkpoints.write] * written)
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(checkpoints, "write", lambda *arguments: next(writers)(*arguments))
        stacking.train_together(from_checkpoints())
    resumed = from_checkpoints()
    assert sum(run.epochs_done for run in resumed) == written
    stacking.train_together(resumed)
    for run, whole in zip(resumed, unbroken, strict=True):
        assert_alike(run.objective.model, run.curves, whole.objective.model, whole.curves)
        if written == 2:  # a stack of other members may round otherwise
            assert vector(run.objective).equal(vector(whole.objective))


def test_a_run_that_diverges_leaves_the_others_unharmed(pixels, plain):
    runs = [training_of(config, pixels) for config in SEVERAL]
    take_step = stacking.checked_step(runs)
    runs[1].objective.model.embedding.data.fill_(torch.nan)
    stacking.train_epoch(runs, take_step)
    stacking.train_together([runs[0], runs[2]])
    assert [run.epochs_done for run in runs] == [2, 0, 2]
    assert_alike(runs[0].objective.model, runs[0].curves, *plain[runs[0].config])


def test_the_tables_runs_form_stacks_of_one_shape_that_fit_in_memory(fast):
    runs = Plan.of(profiles.profile("full")).original.grid()
    own = [Run(ONE, routing=torch.sigmoid), Run(config_of(1), routing=torch.sigmoid)]
    found = stacks.stacks_of(runs + own)
    stacked = [run.key for stack in found for run in stack]
    assert sorted(stacked) == sorted(run.key for run in runs if run.config.epochs)
    for stack in found:
        assert len({(run.config.dim, run.config.layers) for run in stack}) == 1
        assert len(stack) >= 4
        assert sum(stacks.activation_bytes(run) for run in stack) <= stacks.STACK_BYTES


@pytest.mark.parametrize("changes", [{}, {"dim": 128}, {"expansion": 16}, {"depth": 3}])
def test_a_stack_counts_on_the_memory_that_a_step_keeps(changes):
    config = apn.original_config(**{"dim": 32, "batch_size": 4} | changes)
    model = apn.APN(config).train()
    kept = {}

    def note(tensor):
        kept[tensor.data_ptr()] = tensor
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model.parse(torch.rand(4, 1, 28, 28))
    for weight in model.parameters():
        kept.pop(weight.data_ptr(), None)
    measured = sum(tensor.nbytes for tensor in kept.values())
    assert measured <= stacks.activation_bytes(Run(config)) <= 1.3 * measured


@pytest.mark.usefixtures("no_processes")
def test_a_sweep_trains_in_a_stack_and_records_each_run(monkeypatch, store, tmp_path):
    monkeypatch.setenv("APN_FAST", "stack")
    monkeypatch.setattr("apn_lab.train.loop.train_epoch", None)  # so that no run trains alone
    runs = [tiny_run(), tiny_run(seed=1, constraints="sparsity")]
    together = store_in(tmp_path / "together")
    said = []
    sweep(runs, together, say=said.append)
    assert f"{runs[0].key} and 1 more: trained together" in said
    record = together.record(runs[0])
    alone = store.record(runs[0])
    assert_alike(
        together.model(runs[0]), record["curves"], store.model(tiny_run("tiny")), alone["curves"]
    )
    assert record["scores"]["mse"] == pytest.approx(alone["scores"]["mse"], rel=1e-4)
    assert record["hardware"]["fast_path"] == "stack"
    assert "sparsity" in together.record(runs[1])["curves"][0]
    assert not list((together.scratch / "checkpoints").iterdir())


@pytest.mark.usefixtures("no_processes")
def test_when_a_stack_fails_each_run_goes_on_alone(monkeypatch, tmp_path):
    monkeypatch.setenv("APN_FAST", "stack")
    scaled_by(monkeypatch, lambda images: images.max().item())  # which vmap refuses
    runs = [tiny_run(epochs=1, train=64, seed=seed) for seed in range(2)]
    said = []
    assert len(sweep(runs, store_in(tmp_path), say=said.append).trained) == 2
    assert "cannot train together, so each goes on alone: it failed: vmap" in said[1]

    diverging = [run.changed(learning_rate=1e30) for run in runs]
    with pytest.raises(SweepError, match="(?s)2 failed.*became NaN"), pytest.warns(match="differ"):
        sweep(diverging, store_in(tmp_path), say=said.append)
