import pytest

TEXTBOOK = ["platt", "simplified", "second-order", "worst-violator"]


@pytest.fixture(params=TEXTBOOK)
def textbook(request):
    return request.param


@pytest.fixture(params=["auto", *TEXTBOOK])
def solver(request):
    return request.param
