import csv
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from bob_fas_cmfl import Manifest, table

from downloads import place
from helpers import write_rows

HEADER = ["filename", "subject", "attack_type", "group"]
ROWS = [
    ["Zoë/à, b.png", "Zoë Müller", "", "train"],
    ["Zoë/2.png", "Zoë Müller", "écran", "train"],
    ["007/a;b.png", "007", "", "dev"],
    ["na/1.png", "NA", "print", "eval"],
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return place(tmp_path_factory.mktemp("captures"), [row[0] for row in ROWS])


def read(path, **options):
    records = Manifest(path, **options).records
    return [[r.key, r.subject, r.attack_type, r.group] for r in records]


@given(
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from([[], [["sep=;"]], [["Captures, lab 2", "", "", ""], []]]),
    gap=st.sampled_from([[], [[]], [["", " ", "", ""]], [HEADER]]),
    case=st.sampled_from([str, str.upper, str.title]),
    padding=st.sampled_from(["", " ", "\N{NO-BREAK SPACE}"]),
    slash=st.sampled_from("/\\"),
    bona_fide=st.sampled_from(
        ["", "bonafide", "bona fide", "bona-fide", "real", "live"]
    ),
    order=st.permutations(range(4)),
)
def test_every_saved_form_gives_the_clean_result(
    folder, separator, encoding, newline, quoting, title, gap, case, padding, slash,
    bona_fide, order,
):  # fmt: skip
    rows = [
        [
            case(name).replace("/", slash),
            subject,
            case(attack or bona_fide),
            case(group),
        ]
        for name, subject, attack, group in ROWS
    ]
    rows = [[case(name) for name in HEADER], *rows[:2], *gap, *rows[2:]]
    rows = [[padding + row[i] + padding for i in order] if row else [] for row in rows]
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=separator, lineterminator=newline, quoting=quoting
    )
    writer.writerows([*title, *rows, []])
    (folder / "list.csv").write_bytes(text.getvalue().encode(encoding))
    assert read(folder / "list.csv") == ROWS


@given(
    st.text("abcéèüñçøÅß ", min_size=1).map(str.strip).filter(bool),
    st.sampled_from(["utf-8", "cp1252", "utf-16"]),
)
def test_accents_survive_each_encoding(folder, subject, encoding):
    text = f"filename,subject,attack_type,group\na.png,{subject},,eval\n"
    (folder / "list.csv").write_bytes(text.encode(encoding))
    assert read(folder / "list.csv")[0][1] == subject


def test_a_workbook(folder):
    book = Workbook()
    book.active.append(["Notes come first"])
    sheet = book.create_sheet()
    for row in [["Title"], [], ["File name", "Subject", "Attack type", "Group"], *ROWS]:
        sheet.append([cell or None for cell in row])
    sheet["B6"], sheet["B6"].number_format = 7, "000"
    book.save(folder / "list.xlsx")
    assert read(folder / "list.xlsx") == ROWS


def test_a_mac_spelling_of_a_path_finds_the_file(folder):
    rows = [[unicodedata.normalize("NFD", ROWS[0][0]), *ROWS[0][1:]], *ROWS[1:]]
    assert read(write_rows(folder / "list.csv", [HEADER, *rows])) == ROWS


@pytest.mark.parametrize(
    "word", ["Genuine", "BONA_FIDE", "real face", "none", "N/A", "-", "no attack"]
)
def test_bona_fide_words(folder, word):
    path = write_rows(folder / "list.csv", [HEADER, ["a.png", "a", word, "eval"]])
    assert read(path)[0][2] == ""


@pytest.mark.parametrize(
    "word", ["replay", "realistic mask", "3d", "liveness video", "2"]
)
def test_attack_words(folder, word):
    path = write_rows(folder / "list.csv", [HEADER, ["a.png", "a", word, "eval"]])
    assert read(path)[0][2] == word


@pytest.mark.parametrize(
    ("row", "message"),
    [
        *(
            (["x.png", "x", word, "dev"], "could mean bona fide or an attack")
            for word in ("0", "1", "False", "?", "real_2", "bonafied", "live replay")
        ),
        (["x.png", "", "", "dev"], "subject is empty"),
        (["", "x", "", "dev"], "filename is empty"),
        (["x.png", "x", "", ""], "group is empty"),
        (["x.png", "x", "", "trian"], "Did you mean 'train'"),
        (["x.png", "7", "", "dev"], "same as '007' in row 4"),
        (["./NA/../na/1.PNG", "x", "", "dev"], "also in row 5"),
        (["x", "y.png", "x", "", "dev"], "do not fit the header"),
        (["x.png", "x"], "group is empty"),
    ],
)
def test_an_unclear_row_is_named_with_its_cause(folder, row, message):
    with pytest.raises(ValueError, match=rf"list\.csv, row 6: .*{message}"):
        read(write_rows(folder / "list.csv", [HEADER, *ROWS, row]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no header row"),
        (b"a.png,1,print\n", "no header row"),
        (b"filename,subject,label\na,1,2", "no column 'attack_type'"),
        (b"filename,subject,attack_type\n", "no rows"),
        (b"filename,subject,attack_type,Subject\na,1,,2", "'subject' is there twice"),
        (b"filename,subject,attack_type,split\na,1,,dev", "'split' meant as 'group'"),
        (b"filename,subject,attack_type,dept\na,1,,b", "'dept' meant as 'depth'"),
        (b'filename,subject,attack_type\na,1,"x\nb,2,\nc,3,', "row 2.*quote"),
        (b"filename,subject,attack_type\na,1,\nb,2,", "Record at least three"),
    ],
)
def test_an_unusable_table_is_explained(folder, content, message):
    (folder / "list.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read(folder / "list.csv")


def test_a_subject_in_two_groups_is_refused_in_any_spelling(folder):
    rows = [HEADER, *ROWS, ["x.png", "ZOË  müller", "", "eval"]]
    with pytest.raises(ValueError, match="'Zoë Müller' is in train and eval"):
        Manifest(write_rows(folder / "list.csv", rows)).fit_samples()


def test_rows_can_share_a_file_within_a_group_only(folder):
    def samples(group):
        rows = [
            ["c.png", "d.png", "a", "", "eval"],
            ["c.png", "flat.png", "b", "x", group],
        ]
        path = write_rows(
            folder / "list.csv", [["filename", "depth", *HEADER[1:]], *rows]
        )
        return Manifest(path, allow_missing=True).predict_samples("eval")

    assert [sample.key for sample in samples("eval")] == ["c.png", "c.png (row 3)"]
    with pytest.raises(ValueError, match=r"c\.png is in eval and dev"):
        samples("dev")


def test_too_many_rows_are_refused(folder, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 50)
    with pytest.raises(ValueError, match="limit of 50 rows"):
        read(write_rows(folder / "list.csv", [HEADER, *ROWS * 50]))


def test_subjects_are_split_by_seed_with_both_classes_everywhere(folder):
    rows = [[f"{n}.png", f"p{n}", "print" if n < 5 else ""] for n in range(25)]

    def split(rows, seed):
        path = write_rows(folder / "list.csv", [HEADER[:3], *rows])
        return sorted(read(path, seed=seed))

    first = split(rows, 0)
    assert first == split(rows[::-1], 0) != split(rows, 1)
    for attack, sizes in (("", [12, 4, 4]), ("print", [3, 1, 1])):
        groups = [row[3] for row in first if row[2] == attack]
        assert [groups.count(name) for name in ("train", "dev", "eval")] == sizes


def test_a_lacking_dev_group_comes_from_training_subjects(folder):
    rows = [[f"{n}.png", f"p{n}", "", "train" if n < 8 else "test"] for n in range(10)]
    groups = [row[3] for row in read(write_rows(folder / "list.csv", [HEADER, *rows]))]
    assert sorted(groups[:8]) == ["dev"] * 2 + ["train"] * 6
    assert groups[8:] == ["eval"] * 2
