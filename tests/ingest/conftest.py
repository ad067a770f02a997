import pytest

from es_cfd_plugin import Tagger


@pytest.fixture(scope="session")
def tagger():
    return Tagger(device="cpu")
