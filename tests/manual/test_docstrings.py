"""The examples in the API reference."""

import doctest

import pytest

import bob_fas_cmfl

WITH_EXAMPLES = [
    name
    for name in bob_fas_cmfl.__all__
    if ">>>" in getattr(bob_fas_cmfl, name).__doc__
]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_gives_what_it_shows(name):
    text = getattr(bob_fas_cmfl, name).__doc__
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0
