import pytest

from steadyrec.errors import first_line, without_password


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("s3://KEY:SE/CRET@bucket/path", "s3://bucket/path"),
        ("at https://token@host:5000/a failed", "at https://host:5000/a failed"),
        ("postgresql://me:p@ss@host/db", "postgresql://host/db"),
        ("http://host:5000/models/name@champion", "http://host:5000/models/name@champion"),
        ("models:/name@champion", "models:/name@champion"),
    ],
)
def test_credentials_are_taken_out_of_a_uri_and_nothing_else_is(given, shown):
    assert without_password(given) == first_line(OSError(f"{given}\nmore")) == shown
