"""linalgctl reads tables as people save them, and refuses rather than misreads."""

import importlib.util
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support.checks import assert_mentions, assert_same_bits
from support.ids import plain_id

TABLE = [[1.5, -2, 30], [4, 0.25, -6]]
CLEAN = "1.5,-2,30\n4,0.25,-6\n"
SEMICOLONS = "1,5;-2;30\n4;0,25;-6\n"

# Each is TABLE, with no options.
SPELLINGS = {
    "commas": CLEAN,
    "commas and spaces": "1.5, -2, 30\n4 , 0.25 , -6\n",
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "aligned columns": "  1.5  -2.00  30 \n  4.0   0.25  -6 \n",
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "header": "width,height,depth\n" + CLEAN,
    "header with units": "width (m),größe,depth 2\n" + CLEAN,
    "quoted header": '"width, outer","height","depth"\n' + CLEAN,
    "header over spaces": "x1 x2 x3\n" + CLEAN.replace(",", " "),
    "title and header": "Measurements of March\n\nwidth,height,depth\n" + CLEAN,
    "title padded by a spreadsheet": "Measurements,,\n,,\nwidth,height,depth\n" + CLEAN,
    "comments": "# a, b; c\n1.5,-2,30\n# 7,8,9\n4,0.25,-6\n",
    "blank lines": "\n1.5,-2,30\n\n  \n4,0.25,-6\n\n",
    "empty spreadsheet rows": CLEAN + ",,\n,,\n",
    "quoted numbers": '"1.5","-2","30"\n"4","0.25","-6"\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "exponents and signs": "+1.5,-2.,3E+01\n4e0,.25,-6\n",
    "Fortran's exponents": " 0.1500D+01 -0.2000D+01  0.3000D+02\n 4.0d0 2.5d-1 -6D0\n",
    "decimal commas with semicolons": SEMICOLONS,
    "decimal commas with tabs": SEMICOLONS.replace(";", "\t"),
    "quoted decimal commas": '"1,5",-2,30\n4,"0,25",-6\n',
    "European spreadsheet": ("\ufeffBreite;Höhe;Tiefe\n" + SEMICOLONS).replace("\n", "\r\n"),
}

# text, options, and what is read.
READINGS = {
    "one row": ("1,2,3\n", "", [1.0, 2, 3]),
    "one column": ("1\n2\n3\n", "", [1.0, 2, 3]),
    "one column with a header": ("price\n1.5\n2\n", "", [1.5, 2]),
    "one cell": ("7\n", "", [7.0]),
    "a first row of non-finite numbers": ("inf,-inf\n1,2\n", "", [[np.inf, -np.inf], [1, 2]]),
    "NaN in the first row": ("nan\nNaN\n1\n", "", [np.nan, np.nan, 1]),
    "settled by another cell": ("1,234;2\n0,5;4\n", "", [[1.234, 2], [0.5, 4]]),
    "settled by the option": ("1,234;2\n3;4\n", "--decimal comma", [[1.234, 2], [3, 4]]),
    "points settled by the option": ("1.200;15\n", "--decimal point", [1.2, 15]),
    "space settled by the option": ("1 234,5\n", "--delimiter space", [1, 234.5]),
    "a column of decimal commas": ("1,5\n2,25\n", "--decimal comma", [1.5, 2.25]),
    "numeric header": ("0,1,2\n" + CLEAN, "--header yes", TABLE),
    "skipped rows": ("run 7\n1 2\n" + CLEAN, "--skip-rows 2", TABLE),
    "named delimiter": (CLEAN.replace(",", "|"), "--delimiter |", TABLE),
    "tab by name": (CLEAN.replace(",", "\t"), "--delimiter tab", TABLE),
    "space by name": (CLEAN.replace(",", "  "), "--delimiter space", TABLE),
    "Fortran's long exponents": ("0.1000-119 -0.2500+201\n", "", [1e-120, -2.5e200]),
    "thousands with spaces": ("1\u00a0234,5;2\u202f000\n", "", [1234.5, 2000]),
    "float16": (CLEAN, "--dtype float16", np.float16(TABLE)),
    "integers beyond 2^53": ("9007199254740993,-1\n", "--dtype int64", [2**53 + 1, -1]),
    "integers from savetxt": ("1.000e+00 -2.500e+01\n", "--dtype int32", np.int32([1, -25])),
}

# text, options, the line to blame, and what else the message must mention.
REFUSALS = {
    "short row": ("1,2,3\n4,5\n6,7,8\n", "", 2, [2, 3]),
    "long row": ("1,2\n3,4\n5,6,7\n", "", 3, [2, 3]),
    "short first row is not a title": ("1\n2,3\n4,5\n", "", 2, []),
    "lines count comments and blanks": ("# note\r\n\r\na,b\r\n1,2\r\n3\r\n", "", 5, []),
    "lines count skipped rows": ("skip\n1,2\n3\n", "--skip-rows 1", 3, []),
    "empty cell": ("1,2,3\n4,,6\n", "", 2, ["empty"]),
    "empty cell in the first row": ("1,,3\n4,5,6\n", "", 1, ["empty"]),
    "empty last cell": ("1,2,3\n4,5,\n", "", 2, []),
    "empty cells between tabs": ("1\t\t3\n4\t\t6\n", "", 1, ["empty"]),
    "word among numbers": ("1,2\n3,N/A\n", "", 2, ["N/A"]),
    "R's NA": ('"V1" "V2"\n"1" 7 NA\n"2" 4 9\n', "", 2, ["NA", "write nan"]),
    "NA at the top is not a header": ("NA\n4\n", "", 1, ["NA", "write nan"]),
    "a labelled row of NA": ('"","x"\n"a",NA\n"b",4\n', "", 2, ["write nan"]),
    "a labelled column of missing values": (",a,b\n0,1,\n1,2,\n", "", 2, ["write nan"]),
    "a first row of missing values": (",a,b\nJan,,\nFeb,,\nMar,2.0,6.0\n", "", 2, ["write nan"]),
    "a Series that starts with one": (",v\nx,\ny,2.5\nz,8.0\n", "", 2, ["write nan"]),
    "booleans": (",a,b\n0,False,True\n1,True,True\n", "", 2, ["--dtype bool"]),
    "euros are not labels": ("€4,1\n€5,2\n", "", 1, []),
    "labels and no values": (",x\n1,\n2,\n", "", 2, ["write nan"]),
    "a gap in a numbered header": (",,1\n0,1.5,2\n1,3.5,4\n", "", 1, ["empty"]),
    "lines count inside quotes": ('"a\nb",c\n1,2\n3,x\n', "", 4, ["x"]),
    "short last row under labels": ("a,1,2\nb,3,4\nc,5\n", "", 3, []),
    "counts above the table": ("2,2,benign,malign\n1.5,2,0\n3,4,1\n", "", 2, ["--skip-rows 1"]),
    "counts as wide as the table": ("2,2,setosa\n1.5,2,0\n3,4,1\n", "", 1, ["--skip-rows 1"]),
    "missing first value or labels": (",2,3\n4,5,6\n", "", 1, ["write nan", "--row-labels"]),
    "a name too few": ("a,b\n7,1,2\n3,3,4\n", "", 1, ["--row-labels"]),
    "labels of which some are numbers": ("the 1 2\n1990 3 4\n", "", 1, ["--row-labels yes"]),
    "years above labelled rows": ("land,2019,2020\nfr,1.5,2.5\n", "", 1, ["--header"]),
    "labels and nothing else": ("1\n2\n", "--row-labels yes", 1, ["one column"]),
    "prices are not labels": ("$4,1\n$5,2\n", "", 1, ["$4"]),
    "typo in the first row is not a header": ("1,2O,3\n4,5,6\n", "", 1, ["2O"]),
    "header when told there is none": ("a,b\n1,2\n", "--header no", 1, ["a"]),
    "footer": ("1,2\n3,4\ntotal,6\n", "", 3, ["total"]),
    "unit after a number": ("1,2\n3,4kg\n", "", 2, ["4kg"]),
    "spreadsheet error is not a comment": ("1,2\n#N/A,3\n4,5\n", "", 2, ["#N/A"]),
    "percentage": ("1,2\n3,4%\n", "", 2, ["4%"]),
    "thousands or decimals": ("1;2\n1,234;4\n", "", 2, ["1,234", "--decimal"]),
    "thousands or decimal points": ("1.200;15\n", "", 1, ["1.200", "--decimal"]),
    "thousands or a separating space": ("1 234,5\n", "", 1, ["space", "--delimiter"]),
    "both decimal marks": ("1.5;2\n3,5;4\n", "", 2, []),
    "point when told comma": ("1;2\n1.5;4\n", "--decimal comma", 2, ["1.5"]),
    "separator changes": ("1,2\n3;4\n", "", 2, []),
    "unclosed quote": ('1,2\n3,"4\n', "", 2, []),
    "fraction for an integer": ("1\n2.5\n", "--dtype int32", 2, ["2.5", "int32"]),
    "integer out of range": ("1\n128\n", "--dtype int8", 2, [128, "int8"]),
    "negative for unsigned": ("1\n-1\n", "--dtype uint64", 2, [-1, "uint64"]),
    "float out of range": ("1\n1e39\n", "--dtype float32", 2, ["1e39", "float32"]),
    "beyond float64": ("1\n1e999\n", "", 2, ["1e999"]),
}

# Each has two fair readings, so it is refused or read with a note; the option settles it.
DOUBTFUL = {
    "decimal commas or two columns": ("1,5\n2,25\n", "--decimal"),
    "decimal or thousands points": ("1.200;1.500\n3.400;7.000\n", "--decimal"),
    "column numbers or data": ("0,1\n1.5,2\n3.5,4\n", "--header"),
    "second header or a bad first cell": ("load\nabout 2.5\n7\n8\n", "--"),
}

SQUARE, VECTOR = [[7.0, 5], [4, 9]], [2.5, 8]
LABELS, HEADER = "--row-labels no", "for a header"

# text, options, what is read, and what the notes must mention.
NOTED = {
    "R's write.table": ('"V1" "V2"\n"1" 7 5\n"2" 4 9\n', "", SQUARE, [HEADER, LABELS]),
    "write.table with tabs": ('"a"\t"b"\n"3"\t7\t5\n"8"\t4\t9\n', "", SQUARE, [LABELS]),
    "write.table, unquoted": ("V1 V2\n1 7 5\n2 4 9\n", "", SQUARE, [LABELS]),
    "write.table, unquoted and filtered": ("V1 V2\n3 7 5\n8 4 9\n", "", SQUARE, [LABELS]),
    "write.table of repeated rows": ('"a" "b"\n"1" 7 5\n"1.1" 4 9\n', "", SQUARE, [LABELS]),
    "write.table of quantiles": ('"x"\n"25%" 2.5\n"75%" 8\n', "", VECTOR, [LABELS]),
    "write.table, mixed names": ('"x"\n"-1" 2.5\n"X" 8\n', "", VECTOR, [LABELS]),
    "write.csv of years": ('"2019","2020"\n7,5\n4,9\n', "", SQUARE, [HEADER]),
    "quotes that protect commas": ('"7,0","5,0"\n4,9\n', "", SQUARE, []),
    "a float index and spaces": (" a b\n0.5 7 5\n1.5 4 9\n", "", SQUARE, [LABELS]),
    "a title or a name too few": ("x\n7 5\n4 9\n", "", SQUARE, ["--row-labels yes"]),
    "years or data": ("7,5\n4.0,9.0\n", "", SQUARE, ["--header yes"]),
    "wavelengths or data": ("s,7.0,5.0\na,4.0,9.0\n", "", SQUARE, ["--header yes"]),
    "our own output": ("0 1\n2.5 3.5\n", "", [[0, 1], [2.5, 3.5]], ["--header yes"]),
    "a header in a comment": ("# a b\n7 5\n4 9\n", "--header yes", [4.0, 9], ["7 5", HEADER]),
    "names in Greek": ("λ1,λ2\n7,5\n4,9\n", "", SQUARE, [HEADER]),
    "labels in Chinese": ("id,x\n样本1,2.5\n样本2,8\n", "", VECTOR, [LABELS]),
    "two named levels of labels": ("g,k,a,b\na,u,7,5\na,v,4,9\n", "", SQUARE, ["column 2"]),
    "write.table, no names": ('"1" 7 5\n"2" 4 9\n', "", SQUARE, [LABELS]),
    "write.table, years": ('"2019" "2020"\n"a b" 7 5\n"c" 4 9\n', "", SQUARE, [HEADER, LABELS]),
    "write.table of a vector": ('"x"\n"1" 2.5\n"2" 8\n', "", VECTOR, [LABELS]),
    "R's write.csv": ('"","V1","V2"\n"1",7,5\n"2",4,9\n', "", SQUARE, [HEADER, LABELS]),
    "write.csv of a vector": ('"","x"\n"1",2.5\n"2",8\n', "", VECTOR, [LABELS]),
    "write.csv2": ('"";"x"\n"1";2,5\n"2";8\n', "", VECTOR, [LABELS]),
    "pandas' Series with no index": ("0\n2.5\n8.0\n", "", [0, 2.5, 8], ["--header yes"]),
    "an index saved twice": ("Unnamed: 0,a,b\n0,7,5\n1,4,9\n", "", SQUARE, [LABELS]),
    "a named count": ("id,x\n1,7\n2,4\n", "", [[1.0, 7], [2, 4]], ["--row-labels yes"]),
    "a title over a count": ("Results\n1 7\n2 4\n", "", [[1.0, 7], [2, 4]], ["--row-labels yes"]),
    "labels with no header": ("a,7,5\nb,4,9\n", "", SQUARE, [LABELS, "--header yes"]),
    "a label of two lines": ('id,x\n"a\nb",2.5\nc,8\n', "", VECTOR, [LABELS]),
    "a row of totals": ("id,x\na,2.5\nTotal,8\n", "", VECTOR, ["table:3", "summary"]),
    "a bad first cell": ("about 2.5\n2.5\n8\n", "", VECTOR, ["table:1", "about 2.5", HEADER]),
    "told to skip": ("March\nload\n2.5\n8\n", "--header no --skip-rows 2", VECTOR, []),
    "a comment": ("7,5\n#1,2\n4,9\n", "--delimiter ,", SQUARE, ["table:2", "comment"]),
    "a row of missing values": ("7,5\n,\n4,9\n", "--delimiter ,", SQUARE, ["table:2", "nan"]),
    "a column of missing values": ("7,5,\n4,9,\n", "--delimiter ,", SQUARE, ["columns", "nan"]),
    "a gap in one column": ("2.5\n\n8\n\n", "", VECTOR, ["table:2", "nan"]),
    "told of labels": ("3 7.0 5\n1 4 9\n", "--row-labels yes", SQUARE, []),
    "told of both": ("id,1,2\n3,7,5\n1,4,9\n", "--row-labels yes --header yes", SQUARE, []),
    "told of labels under years": (",2019\n7,2.5\n3,8\n", "--row-labels yes", VECTOR, [HEADER]),
    "told of no labels": (";x\n7;5\n4;9\n", "--row-labels no --header yes", SQUARE, []),
    "nothing to say": ("7 5\n4 9\n\n", "", SQUARE, []),
}

INDEXES = {
    "counting": pd.RangeIndex(2),
    "filtered": [3, 11],
    "words": ["Merc 230", "b, c"],
    "named": pd.Index(["a", "b"], name="id"),
    "dates": pd.date_range("2020-01-31 12:00", periods=2),
}


@pytest.fixture
def read(ctl, stub, tmp_path):
    def through_the_server(text, options=""):
        (tmp_path / "table").write_bytes(text.encode())
        return stub.get(ctl.output(f"put table {options}").strip())

    return through_the_server


@pytest.mark.parametrize("name", SPELLINGS)
def test_reads_as_the_clean_table(read, name):
    assert_same_bits(read(SPELLINGS[name]), TABLE)


@pytest.mark.parametrize("name", READINGS)
def test_readings(read, name):
    text, options, expected = READINGS[name]
    assert_same_bits(read(text, options), expected)


@pytest.mark.parametrize(
    "options", [{}, {"delimiter": ","}, {"header": "a b c", "footer": "end"}, {"fmt": "%30.17g"}]
)
def test_reads_what_savetxt_writes(read, tmp_path, rng, options):
    x = rng.standard_normal((50, 3)) * 10.0 ** rng.integers(-320, 300, (50, 3))
    np.savetxt(tmp_path / "saved", x, **options)
    assert_same_bits(read((tmp_path / "saved").read_text()), x)


@pytest.mark.parametrize("name", NOTED)
def test_what_is_left_out_is_noted(ctl, name):
    text, options, expected, mentions = NOTED[name]
    status, stdout, stderr = ctl.run(f"put - {options}", text.encode())
    assert (status, stdout.strip()) == (0, plain_id(np.array(expected))), stderr
    assert_mentions(stderr.replace("standard input", "table"), *mentions)
    assert mentions or not stderr


@pytest.mark.parametrize("option", ["--header yes", "--row-labels yes"])
def test_an_option_for_two_tables_says_what_it_drops_from_each(ctl, tmp_path, option):
    for name in "AB":
        (tmp_path / name).write_text("7 5\n4 9\n")
    status, _, stderr = ctl.run(f"run add A B {option}")
    assert status == 0
    assert_mentions(stderr, "A:1", "B:1", "every table")


def test_row_labels_for_a_matrix_leave_a_lone_column_beside_it_alone(ctl, tmp_path):
    (tmp_path / "A").write_text(",2019,2020\n1,2,0\n2,1,4\n")
    (tmp_path / "b").write_text("2\n9\n")
    status, stdout, _ = ctl.run("solve --lower A b --row-labels yes")
    assert (status, stdout.split()) == (0, ["1", "2"])


@pytest.mark.parametrize("separator", ",;\t| ")
@pytest.mark.parametrize("index", INDEXES)
def test_reads_what_pandas_writes(read, separator, index):
    for columns in (["x", "y", "z"], None)[: 1 if index == "named" else 2]:
        frame = pd.DataFrame(TABLE, INDEXES[index], columns)
        assert_same_bits(read(frame.to_csv(sep=separator)), TABLE)
        assert_same_bits(read(frame.iloc[:, 0].to_csv(sep=separator)), [1.5, 4])


def test_an_index_of_floats_or_of_two_levels(read):
    for index in ([0.5, 1.5], pd.MultiIndex.from_tuples([(0, 1), (0, 2)])):
        assert_same_bits(read(pd.DataFrame(TABLE, index).to_csv()), TABLE)


@pytest.mark.parametrize("name", ["iris", "breast_cancer"])
def test_the_hint_for_scikit_learns_files_works(ctl, read, tmp_path, name):
    folder = Path(importlib.util.find_spec("sklearn").origin).parent / "datasets/data"
    expected = np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1)
    assert_same_bits(read((folder / f"{name}.csv").read_text(), "--skip-rows 1"), expected)
    assert_mentions(ctl.failure("put table"), "--skip-rows 1")


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals_name_the_line(ctl, tmp_path, name):
    text, options, line, mentions = REFUSALS[name]
    (tmp_path / "table").write_bytes(text.encode())
    assert_mentions(ctl.failure(f"put table {options}"), f"table:{line}", *mentions)


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_guess_is_never_silent(ctl, tmp_path, name):
    text, option = DOUBTFUL[name]
    (tmp_path / "table").write_text(text)
    _, _, stderr = ctl.run("put table")
    assert "table:" in stderr and option in stderr


@pytest.mark.parametrize(
    "content",
    [b"", b"\n\n", b"# a comment\n", b"a,header\n", bytes(range(256)), CLEAN.encode("utf-16")],
    ids=["empty", "blank", "comment", "header", "binary", "UTF-16"],
)
def test_file_that_is_no_table_is_named(ctl, tmp_path, content):
    (tmp_path / "table").write_bytes(content)
    assert_mentions(ctl.failure("put table"), "table")


def test_a_single_column_under_a_title_and_a_quoted_blank_row(ctl, tmp_path):
    (tmp_path / "table").write_text('Monthly report\n""\nload\n7\n2.5\n8\n')
    status, stdout, _ = ctl.run("argmin table")
    assert (status, stdout.split()) == (0, ["1"])
