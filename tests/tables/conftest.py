import warnings
from types import SimpleNamespace

import pytest

from widemargin.tables.columns import Roles
from widemargin.tables.encoder import learn_encoder
from widemargin.tables.reading.examples import read_examples
from widemargin.tables.reading.files import Dialect


@pytest.fixture
def read(tmp_path):
    """The encoded examples in a text, and the warnings that reading it gave."""

    def read(text, target="outcome", name="table.csv", scaling=None, roles=None, **dialect):
        path, roles = tmp_path / name, Roles(**roles or {})
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            rows, targets, target, _ = read_examples(path, Dialect(**dialect), target, roles)
            roles = roles._replace(ignore=[*roles.ignore, *filter(None, [target])])
            _, encoder, X, scaling = learn_encoder(rows, roles, scaling)
        examples = SimpleNamespace(X=X, encoder=encoder, scaling=scaling, **targets._asdict())
        return examples, "\n".join(str(warning.message) for warning in caught)

    return read
