import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge

from dnn_predict.method.dictionaries.build import build_dictionary
from dnn_predict.method.dictionaries.ridge import ridge_predictor, se_kernel
from dnn_predict.method.dictionaries.space import WeightSpace
from dnn_predict.method.plans import Aids, Dictionary, plan_layer

SAMPLES = torch.rand(200, 20, generator=torch.Generator().manual_seed(0)).cumsum(1)


def space(kind, aids=None, **options):
    dictionary = Dictionary(kind=kind, **options)
    plan = plan_layer("layer", 6, (1, 4, 5), kind, 0.3, 2, dictionary)
    return WeightSpace(plan, dictionary, aids or Aids(), torch.Generator().manual_seed(1), SAMPLES)


@given(st.integers(1, 6), st.integers(1, 6), st.floats(0.5, 3), st.floats(1e-3, 1), st.randoms(use_true_random=False))
def test_u_is_the_ridge_solution(height, width, scale, ridge, random):
    known = random.sample(range(height * width), random.randint(1, height * width))
    pixels = np.indices((height, width)).reshape(2, -1).T
    regression = KernelRidge(alpha=ridge, kernel="rbf", gamma=0.5 / scale**2).fit(pixels[known], np.eye(len(known)))
    found = ridge_predictor(se_kernel((height, width), scale), torch.tensor([known]), ridge)[0]
    np.testing.assert_allclose(found, regression.predict(pixels), atol=1e-10)


@pytest.mark.parametrize(("kind", "power"), [("emp", 1), ("emp2", 2)])
def test_empirical_kernels(kind, power):
    kernel = np.cov(SAMPLES.double().numpy().T ** power)
    raw, solved = (build_dictionary(space(kind, ridge=ridge)) for ridge in (None, 0.01))
    for column, known in enumerate(space(kind).choose(20).numpy()):
        np.testing.assert_allclose(raw[column], kernel[:, known], rtol=1e-4, atol=1e-5)
        inverse = np.linalg.inv(kernel[np.ix_(known, known)] + 0.01 * kernel.diagonal().mean() * np.eye(len(known)))
        np.testing.assert_allclose(solved[column], kernel[:, known] @ inverse, atol=1e-4)


def test_random_connections_are_distinct_columns_of_the_identity():
    u = build_dictionary(space("rand_con"))
    assert set(u.unique().tolist()) == {0, 1}
    torch.testing.assert_close(u.mT @ u, torch.eye(6).expand(2, 6, 6))
    assert not torch.equal(u[0], u[1])


@pytest.mark.parametrize("kind", ["se", "emp", "rand_con", "rand_fix_u"])
def test_aids_keep_the_span_and_the_variance(kind):
    plain = build_dictionary(space(kind, Aids(solve=True))).double()
    aided = build_dictionary(space(kind, Aids(solve=True, whiten=0.5, normalise=True))).double()
    torch.testing.assert_close(plain @ torch.linalg.pinv(plain) @ aided, aided, atol=1e-4, rtol=0)
    for before, after in zip(plain, aided, strict=True):
        pooled = [(SAMPLES.double() @ u).T.cov() for u in (before, after)]
        assert pooled[1].trace().item() == pytest.approx(SAMPLES.var(0).sum().item(), rel=1e-4)
        assert torch.linalg.cond(pooled[1]) < torch.linalg.cond(pooled[0])
