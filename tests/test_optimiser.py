import copy
import subprocess
import sys

import pytest
import torch
from torch import nn

from dnn_predict.training.optimiser import Optimiser
from dnn_predict.training.recipe import Descent


@pytest.mark.parametrize("momentum", [0.0, 0.7])
@pytest.mark.parametrize("name", ["adamw", "sgd"])
def test_the_steps_are_those_of_torch_optim(name, momentum):
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Conv2d(2, 3, 2), nn.Tanh(), nn.Conv2d(3, 2, 2)).to(memory_format=torch.channels_last)
    plain, x = copy.deepcopy(ours), torch.randn(5, 2, 4, 4)
    optimiser = Optimiser(ours, Descent(optimiser=name, momentum=momentum, weight_decay=0.3))
    groups = [
        {"params": [layer.weight for layer in plain[::2]], "weight_decay": 0.3},
        {"params": [layer.bias for layer in plain[::2]], "weight_decay": 0},
    ]
    reference = (
        torch.optim.SGD(groups, momentum=momentum) if name == "sgd" else torch.optim.AdamW(groups, 1, (momentum, 0.999))
    )
    for rate in (0.1, 0.05, 0.2):
        for model in (ours, plain):
            model(x).square().mean().backward()
        optimiser.step(rate)
        for group in reference.param_groups:
            group["lr"] = rate
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


def test_a_run_does_not_import_the_compiler(tiny, tmp_path):
    code = (
        "import sys; from dnn_predict.cli import main; sys.exit(main(sys.argv[1:]) or 'torch._dynamo' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, "run", *tiny], cwd=tmp_path, check=False).returncode == 0
