import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bob_fas_cmfl import PadError
from bob_fas_cmfl.evaluation.score_files import ScoredRun, read_scores

from score_sets import random_scores, write_run

CLEAN = """claimed_id,test_label,is_bonafide,attack_type,score
007,é.mov,True,,1.5
007,b.mov,False,print,-0.25
NA,c.mov,False,print,nan
"""


def read(folder, text, encoding="utf-8"):
    (folder / "scores-dev.csv").write_bytes(text.encode(encoding))
    return read_scores(folder / "scores-dev.csv").astype(str).to_dict("list")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (
            CLEAN.replace(",", ";").replace("1.5", "1,5").replace("\n", "\r\n"),
            "utf-8-sig",
        ),
        (CLEAN.replace(",", "\t").replace("True", "TRUE"), "utf-16"),
        (f"My scores\n\n{CLEAN.replace('score', 'Score')}\n,,,,\n", "utf-8"),
        (CLEAN.replace("nan", "").replace(",", " , "), "utf-8"),
        (
            "007 007 é.mov 1.5\n007 attack/print b.mov -0.25\nNA print c.mov nan\n",
            "utf-8",
        ),
    ],
)
def test_files_as_they_get_saved(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == {
        "claimed_id": ["007", "007", "NA"],
        "video_key": ["é.mov", "b.mov", "c.mov"],
        "pai": ["", "print", "print"],
        "is_bonafide": ["True", "False", "False"],
        "score": ["1.5", "-0.25", "nan"],
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (CLEAN.splitlines()[0] + "\n", "no scores"),
        (CLEAN[:-3], "cut short"),
        (CLEAN[:-11] + "\n", "row 4: it has 3 of 5 cells"),
        (CLEAN.replace("is_bonafide", "real"), "no column 'is_bonafide'"),
        (CLEAN.replace("1.5", "[0.02 0.98]"), r"one number.*\[0.02 0.98\]"),
        (CLEAN.replace("True", "maybe"), "True or False.*maybe"),
        ("1,2,3\n", "not a PAD score file"),
    ],
)
def test_bad_files_are_named_with_their_cause(tmp_path, text, cause):
    with pytest.raises(PadError, match=f"scores-dev.csv.*{cause}"):
        read(tmp_path, text)


def test_a_file_that_ends_early_at_a_line_break(tmp_path):
    write_run(tmp_path, dev=random_scores(0)[:-1])
    record = {"versions": {"bob_fas_cmfl": "1"}, "counts": {"dev": {"frames": 72}}}
    (tmp_path / "run.json").write_text(json.dumps(record))
    with pytest.raises(PadError, match=r"scores-dev.csv is cut short.*71 of the 72"):
        ScoredRun.read(tmp_path)


@given(
    st.text(st.sampled_from("aé漢$^<,;\"\n'=0 "), min_size=1).map("x{}x".format),
    st.lists(st.floats(), min_size=3, max_size=3),
)
def test_any_name_and_score_come_back_exactly(tmp_path_factory, name, scores):
    table = random_scores(0, 1, 1).assign(video_key=name, score=scores)
    folder = write_run(tmp_path_factory.mktemp("run"), table)
    found = read_scores(folder / "scores-dev.csv")
    assert set(found.video_key) == {name}
    assert np.array_equal(found.score, scores, equal_nan=True)


def test_a_folder_without_scores(tmp_path):
    pd.DataFrame({"a": [1]}).to_csv(tmp_path / "other.csv")
    with pytest.raises(PadError, match=r"neither scores-dev\.csv"):
        ScoredRun.read(tmp_path)
