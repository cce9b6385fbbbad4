import numpy as np
import pandas as pd
import pytest

from neuroloom import InputError
from neuroloom.golden.data.samples import read_samples
from neuroloom.golden.data.sheet import open_sheet

CLEAN = "a b,c,label\n1.5,2,x\n-3.25,40,y\n5,6e-1,x\n"
ROWS = [[1.5, 2], [-3.25, 40], [5, 0.6]]


def read(tmp_path, text, *arguments, **options):
    (path := tmp_path / "data.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_samples(path, *arguments, **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "   ").replace("a b", '"a b"'),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        "Plant report, 2026\n\n" + CLEAN,
        "Plant report,,\n" + CLEAN,
        "sep=,\n" + CLEAN,
        "# " + CLEAN + "# the end\n",
        CLEAN.replace("label\n", "label\nmm,kg,name\n"),
        '"a b","c","label"\n"1,5","2","x"\n"-3,25","40","y"\n"5","0,6","x"\n',
        ",a b,c,label\n0,1.5,2,x\n1,-3.25,40,y\n2,5,0.6,x\n",
        'note,a b,c,label\n"one,\ntwo",1.5,2,x\n5" pipe,-3.25,40,y\n,5,0.6,x\n',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    samples = read(tmp_path, text, "label")
    assert samples.rows.tolist() == ROWS
    assert samples.targets[:, 0].tolist() == ["x", "y", "x"]
    assert samples.columns.names == ("a b", "c")


@pytest.mark.parametrize(
    "text", ["1.5,2\n-3.25,40\n5,.6\n", "0,1\n1.5,2\n-3.25,40\n5,.6\n", "  1.5\t 2\n -3.25  40 \n5 0.6\n"]
)
def test_without_names(tmp_path, text):
    assert read(tmp_path, text).rows.tolist() == ROWS


def test_one_column_and_one_row(tmp_path):
    assert read(tmp_path, "x\n1\n2.5\n").rows.tolist() == [[1], [2.5]]
    assert read(tmp_path, "x,y\n1,2.5\n").rows.tolist() == [[1, 2.5]]


def test_missing_cells_are_left_out_and_reported(tmp_path):
    samples = read(tmp_path, CLEAN + "NA,1,x\n2,,y\n", "label")
    assert samples.rows.tolist() == ROWS
    assert "left out 2 of 5 rows" in samples.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b,label\n", "no rows"),
        (CLEAN + "7\n", "line 5: 1 cells where the table has 3"),
        (CLEAN + "7,8,x,9\n", "line 5: 4 cells"),
        (CLEAN + "1.2.3,8,x\n", r"line 5: a b holds '1.2.3'"),
        (CLEAN + "inf,8,x\n", "line 5: a b is infinite"),
        ('a,label\n"1,234",x\n"2,500",y\n', "decimal comma or a thousands separator"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("label", "kind"), "no column 'label'; use a b, c, kind"),
    ],
)
def test_refusals_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, "label")


def test_columns_are_found_again_by_name_or_position(tmp_path):
    columns = read(tmp_path, CLEAN, "label").columns
    assert columns.locate(open_sheet(pd.DataFrame({"extra": [0], "c": [1], "a b": [2]}))) == [2, 1]
    assert columns.locate(open_sheet(np.zeros((1, 2)))) == columns.locate(open_sheet(np.zeros((1, 3)))) == [0, 1]
    with pytest.raises(InputError, match="lacks the input columns a b"):
        columns.locate(open_sheet(pd.DataFrame({"c": [1], "d": [2]})))
    with pytest.raises(InputError, match="5 numeric columns and the design takes 2"):
        columns.locate(open_sheet(np.zeros((1, 5))))


def test_npy_is_flattened_and_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(12).reshape(3, 2, 2))
    assert read_samples(tmp_path / "a.npy", 0).rows.tolist() == [[1, 2, 3], [5, 6, 7], [9, 10, 11]]
    np.save(tmp_path / "b.npy", np.array([{}], object))
    with pytest.raises(InputError, match="not a whole"):
        read_samples(tmp_path / "b.npy")


@pytest.mark.parametrize(
    ("name", "target", "shape"),
    [
        ("Debutanizer_Column_Data.txt", "y", (2394, 7)),
        ("turbine_emission.csv", ["CO", "NOX"], (36733, 9)),
        ("winequality-red.csv", "quality", (1599, 11)),
        ("penguins_raw.csv", "Species", (330, 7)),
        ("keypoint.csv", 0, (4787, 42)),
    ],
)
def test_real_files(inputs, name, target, shape):
    assert read_samples(inputs / "data" / name, target).rows.shape == shape
