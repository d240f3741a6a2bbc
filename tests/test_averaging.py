"""The posterior over the learned numbers, averages of networks, and the scores of their probabilities."""

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss
from torch import nn
from torch.testing import assert_close

from dnn_predict.errors import InputError
from dnn_predict.models.stack import Average
from dnn_predict.runner.config import resolve
from dnn_predict.training.checkpoints import Checkpoints
from dnn_predict.training.context import Context
from dnn_predict.training.posterior import RANK, Posterior
from dnn_predict.training.supervised import probability_scores

SWAG = ["train.swag.epochs=2", "train.swag.samples=3"]


@pytest.mark.parametrize("visits", [5, RANK + 7])
def test_the_posteriors_mean_and_covariance_are_the_direct_ones(seeded, visits):
    path = 100 + 0.1 * torch.randn(visits, 3) @ torch.randn(3, 3)
    posterior = Posterior(layer := nn.Linear(2, 1))
    for position in path:
        nn.utils.vector_to_parameters(position, layer.parameters())
        posterior.visit()
    path = path.double()
    assert_close(posterior.mean, path.mean(0).float())
    assert_close(posterior.squares / visits, path.var(0, correction=0).float(), rtol=1e-3, atol=0)

    deviations = (path - path.cumsum(0) / torch.arange(1, visits + 1)[:, None])[-RANK:]
    expected = (path.var(0, correction=0).diag() + deviations.T @ deviations / (len(deviations) - 1)) / 2
    generator = torch.Generator().manual_seed(0)
    draws = torch.stack([posterior.draw(generator) for _ in range(4000)]).double()
    assert (draws.T.cov() - expected).norm() < 0.06 * expected.norm()
    assert (draws.mean(0) - path.mean(0)).norm() < 0.06 * expected.trace().sqrt()


def test_an_average_is_of_the_probabilities(seeded):
    members, x = [nn.Linear(4, 3) for _ in range(3)], 10 * torch.randn(5, 4)
    assert_close(Average(members)(x).softmax(1), sum(member(x).softmax(1) for member in members) / 3)


def test_an_ensembles_first_member_is_the_single_network_and_the_others_differ(train):
    single, ensemble = train(), train("train.ensemble=2")
    assert_close(ensemble.model.tensors["0.0.2.v"], single.model.tensors["2.v"])
    assert not torch.allclose(ensemble.model.tensors["0.1.2.v"], single.model.tensors["2.v"])
    assert ensemble.metrics["learned_params"] == 2 * single.metrics["learned_params"]
    assert list(ensemble.history) == ["train", "train, network 2"]


def test_samples_differ_share_their_dictionary_and_count_as_one_network(train):
    result = train(*SWAG)
    tensors = result.model.tensors
    assert tensors["0.0.5.u"] is tensors["0.2.5.u"] and not torch.allclose(tensors["0.0.5.v"], tensors["0.2.5.v"])
    assert result.metrics["learned_params"] == train().metrics["learned_params"]
    assert result.metrics["test_error"] < 0.2


def test_an_interrupted_posterior_resumes_to_the_same_samples(train, tmp_path):
    def interrupt(stage, done, total):
        if stage.startswith("swag") and done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(*SWAG, "train.ensemble=2", context=Context(checkpoints=Checkpoints(tmp_path), progress=interrupt))
    resumed = train(*SWAG, "train.ensemble=2", context=Context(checkpoints=Checkpoints(tmp_path)))
    assert_close(resumed.model.tensors, train(*SWAG, "train.ensemble=2").model.tensors, atol=0, rtol=0)


def test_swags_options_alone_are_refused(train):
    with pytest.raises(InputError, match=r"need train\.swag\.epochs"):
        train("train.swag.samples=3")


def test_a_users_module_is_refused():
    settings = resolve(["model=module", "model._target_=torch.nn.Flatten", "train.ensemble=2"])
    with pytest.raises(InputError, match="are for the MLPs and convnets"):
        settings.check_network((4,), 3, 10, 0)


def test_log_loss_and_calibration_error(seeded):
    scores = 2 * torch.randn(20_000, 4)
    labels = torch.multinomial(scores.softmax(1), 1)[:, 0]
    honest, boastful = probability_scores(scores, labels), probability_scores(1000 * scores, labels)
    assert honest["test_log_loss"] == pytest.approx(log_loss(labels, scores.double().softmax(1)), rel=1e-5)
    assert honest["test_calibration_error"] < 0.015
    assert boastful["test_calibration_error"] == pytest.approx(np.mean((scores.argmax(1) != labels).numpy()), abs=2e-3)
