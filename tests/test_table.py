import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bob_fas_cmfl.util.tables import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@given(name=st.text(st.characters(categories=["L", "P", "S"])))
@example(name="_$x^$ <b> 漢")
def test_unicode_is_never_taken_for_windows_text(tmp_path_factory, encoding, name):
    path, text = tmp_path_factory.mktemp("table") / "t.csv", f"a,b\n{name},1\n" * 9
    path.write_bytes(text.encode(encoding))
    assert read_text(path) == text
