import csv
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from bob_fas_cmfl import Manifest, PadError
from bob_fas_cmfl.databases.rows import read_manifest
from bob_fas_cmfl.util import tables

from downloads import place
from helpers import shared, write_rows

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
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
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
    st.sampled_from(["utf-8", "utf-16"]),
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
    "word",
    [
        "Genuine",
        "BONA_FIDE",
        "real face",
        "none",
        "N/A",
        "-",
        "no attack",
        "no_spoof",
        "Non-Spoof",
        "not fake",
        "nospoof",
        "\N{EM DASH}",
        "\u200b",
        "\uff52\uff45\uff41\uff4c",
    ],
)
def test_bona_fide_words(folder, word):
    path = write_rows(folder / "list.csv", [HEADER, ["a.png", "a", word, "eval"]])
    assert read(path)[0][2] == ""


@pytest.mark.parametrize(
    "word",
    [
        "replay",
        "realistic mask",
        "3d",
        "liveness video",
        "2",
        "spoof",
        "fake face",
        "non-rigid mask",
        "unknown attack",
        "纸",
    ],
)
def test_attack_words(folder, word):
    path = write_rows(folder / "list.csv", [HEADER, ["a.png", "a", word, "eval"]])
    assert read(path)[0][2] == word


@pytest.mark.parametrize(
    ("row", "message"),
    [
        *(
            (["x.png", "x", word, "dev"], "could mean bona fide or an attack")
            for word in [
                *(
                    "0",
                    "1",
                    "False",
                    "?",
                    "real_2",
                    "bonafied",
                    "live replay",
                    "FALSCH",
                ),
                *("normal", "no mask", "print?", "\N{CHECK MARK}", "''", "ditto"),
                *("same as above", "TBD", "2024-01-02", "no_spoof_2", "face", "none 2"),
            ]
        ),
        *(
            (
                [*["x.png", "x", "", "dev"][:column], cell, *["x", "", "dev"][column:]],
                "formula",
            )
            for column in range(3)
            for cell in (
                "#N/A",
                "#REF!",
                "#NV",
                "Err:502",
                "####",
                "=VLOOKUP(A2;B:C;2)",
            )
        ),
        *(
            (["x.png", spelling, "", "dev"], "the same as")
            for spelling in (
                "7.0",
                "7,00",
                "#7",
                "Zoe Muller",
                "zoë_müller",
                "ZoëMüller",
            )
        ),
        (["x.png", "1.23457E+11", "", "dev"], "spreadsheet has rounded"),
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
        ("filename,subject,attack_type\na,Łukasz,".encode("cp1250"), "line 2.*UTF-8"),
        (b"filename,subject,attack_type\na,1,x\nb,2", "row 3: the file ends"),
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
    monkeypatch.setattr(tables, "MAX_ROWS", 50)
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


def test_different_people_with_similar_names_stay_apart(folder):
    names = [
        "1-11",
        "11-1",
        "111",
        "1.1",
        "1.10",
        "a1",
        "1a",
        "कमल",
        "कमला",
        "ana",
        "anna",
    ]
    rows = [[f"{n}.png", name, "", "eval"] for n, name in enumerate(names)]
    assert [r[1] for r in read(write_rows(folder / "a.csv", [HEADER, *rows]))] == names


@pytest.mark.parametrize(
    ("column", "cell", "meant"),
    [
        ("Depth Path", "d/1.png", "depth"),
        ("ir_file", "1.png", "infrared"),
        ("second", "depth/1.png", "depth"),
        ("fold", "1", "group"),
        ("phase", "a", "group"),
        ("anything", "Train", "group"),
        ("", "test", "group"),
        ("label", "1", "attack_type"),
        ("is_live", "yes", "attack_type"),
        ("verdict", "Real", "attack_type"),
        ("person_id", "7", "subject"),
        ("depth_mm", "450", None),
        ("source", "https://example.org/1.png", None),
        ("note_fold", "1", None),
        ("hair", "a/b", None),
    ],
)
def test_a_column_that_is_meant_as_ours_is_never_dropped(folder, column, cell, meant):
    path = write_rows(folder / "list.csv", [["filename", column], ["a.png", cell]])
    optional = ["subject", "attack_type", "group"]
    if meant is None:
        assert len(read_manifest(path, optional=optional)) == 1
    else:
        with pytest.raises(ValueError, match=f"meant as '{meant}'"):
            read_manifest(path, optional=optional)


@pytest.mark.parametrize(
    ("column", "cells"), [("label", "0 1 1"), ("verdict", "live spoof spoof")]
)
def test_a_second_column_of_labels_must_agree(folder, column, cells):
    def rows(last):
        kinds = zip(["", "print", last], cells.split(), strict=True)
        return [[f"{n}.png", "a", a, "eval", b] for n, (a, b) in enumerate(kinds)]

    header = [*HEADER, column]
    assert len(read(write_rows(folder / "list.csv", [header, *rows("mask")]))) == 3
    with pytest.raises(ValueError, match=r"row 4 has .* makes it bona fide"):
        read(write_rows(folder / "list.csv", [header, *rows("")]))


def test_empty_labels_beside_spelled_ones_are_pointed_out(folder, capsys):
    read(write_rows(folder / "list.csv", [HEADER, *ROWS, ["x", "x", "Real", "dev"]]))
    assert "2 rows, from row 2 on, have no attack_type" in capsys.readouterr().err


def test_merged_cells_that_were_saved_as_csv_are_pointed_out(folder, capsys):
    rows = [
        ["a/print_2.png", "NA", "", "eval"],
        ["a/fingerprint.png", "NA", "", "eval"],
    ]
    read(write_rows(folder / "list.csv", [HEADER, *ROWS, *rows]))
    assert "1 rows, from row 6 on, count as bona fide" in capsys.readouterr().err


def workbook(folder, change):
    book = Workbook()
    for row in [HEADER, *([f"{n}.png", f"p{n}", None, "eval"] for n in range(4))]:
        book.active.append(row)
    book.active["C3"] = "print"
    change(book.active)
    book.save(folder / "list.xlsx")
    return folder / "list.xlsx"


def test_a_merged_cell_counts_in_each_of_its_rows(folder):
    path = workbook(folder, lambda sheet: sheet.merge_cells("C3:C4"))
    assert [row[2] for row in read(path)] == ["", "print", "print", ""]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sheet: sheet.merge_cells("B4:C4"), "merged with the cell to its left"),
        (lambda sheet: sheet.cell(4, 3, "=C3"), "formula without a stored result"),
        (lambda sheet: sheet.cell(4, 3, "#N/A"), "formula or its error"),
        (lambda sheet: sheet.cell(4, 3, False), "could mean"),
    ],
)
def test_a_cell_without_a_value_is_not_bona_fide(folder, change, message):
    with pytest.raises(ValueError, match=f"row 4: the attack_type .*{message}"):
        read(workbook(folder, change))


@pytest.mark.parametrize("name", ["merged-cells.xlsx", "no-spoof.csv"])
def test_the_awkward_files_have_six_attacks(name):
    assert sum(bool(row[2]) for row in read(shared(f"data/awkward/{name}"))) == 6


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("label-column.csv", "'label' meant as 'attack_type'"),
        ("failed-lookup.csv", "row 13: .*#N/A"),
        ("depth-path.csv", "'depth_path' meant as 'depth'"),
    ],
)
def test_the_awkward_files_are_refused(name, message):
    with pytest.raises(ValueError, match=message):
        read_manifest(shared(f"data/awkward/{name}"), optional=["attack_type"])


def test_a_python_user_is_told_of_parameters_and_not_of_flags(manifest):
    (manifest.parent / "0-0.png").unlink()
    remedy = "Check the parameter directory, or add allow_missing=True to run"
    with pytest.raises(PadError, match=remedy):
        Manifest(manifest).fit_samples()
