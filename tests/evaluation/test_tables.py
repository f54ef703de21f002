import csv

from docutils import nodes
from docutils.core import publish_doctree
from hypothesis import example, given
from hypothesis import strategies as st

from bob_fas_cmfl.evaluation.tables import Table

NAMES = st.text(st.sampled_from("aI1 .*_`|:\\-+#[]()<>@=/"), min_size=1).filter(
    lambda name: name == " ".join(name.split())
)


@given(NAMES)
@example(".. include:: x")
@example("a@b.org http://c.org")
@example("1. a_")
@example("(a) b")
@example("\\\\\\\\")
def test_names_stay_text_in_rst(name):
    source = Table(name, [name, "b"], [[name, "1.0"]], [name]).rst()
    document = publish_doctree(source, settings_overrides={"halt_level": 2})
    texts = [node.astext() for node in document.findall(nodes.TextElement)]
    assert texts == [name, name, "b", name, "1.0", name]


def test_names_stay_text_in_latex():
    latex = Table("50%", ["a_b", "c"], [[r"[\input{x}] & $", "1±2"]]).latex()
    assert r"\caption{50\%.}" in latex
    assert r"{[}\textbackslash{}input\{x\}{]} \& \$ & 1$\pm$2 \\" in latex


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(tmp_path):
    table = Table("t", ["=A1", "b"], [[" @SUM(1)", "1.5"], ["\x1b[2J", "2"]])
    table.save(tmp_path, "t")
    with open(tmp_path / "t.csv") as file:
        assert list(csv.reader(file))[:2] == [["'=A1", "b"], ["' @SUM(1)", "1.5"]]
    assert "\x1b" not in table.text()
