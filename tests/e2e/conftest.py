import pytest

from support.paths import EXAMPLES
from support.product import Product
from support.provider import identity_provider


@pytest.fixture(scope="session")
def provider():
    with identity_provider() as running_provider:
        yield running_provider


@pytest.fixture(scope="session")
def _one_product(tmp_path_factory, provider):
    with Product(tmp_path_factory.mktemp("product"), **provider.variables) as product:
        product.up()
        yield product


@pytest.fixture
def running(_one_product):
    """`fairturn up` with real Ray and the demo's departments. Tests share it, and each finds no unfinished job."""
    _one_product.cancel_all()
    _one_product.client().apply((EXAMPLES / "demo" / "site.yaml").read_text())
    return _one_product
