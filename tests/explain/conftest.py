import matplotlib
import pytest
from matplotlib import pyplot
from sklearn.datasets import make_moons

matplotlib.use("agg")


@pytest.fixture(params=["platt", "simplified", "second-order", "worst-violator"])
def textbook(request):
    return request.param


@pytest.fixture
def moons():
    return make_moons(60, noise=0.25, random_state=0)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")
