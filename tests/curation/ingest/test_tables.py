import csv
import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from thinkledger.readers import bounds
from thinkledger.readers.cell_values import plain_text
from thinkledger.readers.columns import Choices
from thinkledger.readers.table_reader import open_table
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.text_files import read_text

HEADER = ["model", "benchmark", "score"]
ROWS = [["Modèle ±", "GSM8K", "74,5"], ["o1", "AIME; 2024", "83"]]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def delimited(separator=",", end="\n", rows=(HEADER, *ROWS)):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    return text.getvalue()


def workbook(rows, prepare=lambda sheet: None):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    prepare(book.active)
    book.save(stream)
    return stream.getvalue()


def parquet():
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), stream)
    return stream.getvalue()


def records(path):
    with open_table(path, Choices().is_heading) as table:
        return list(table.records())


FORMS = {
    **{f"separator {separator!r}": delimited(separator) for separator in ",;\t|:"},
    **{f"line end {end!r}": delimited(end=end) for end in ("\r\n", "\r")},
    **{name: delimited().encode(name) for name in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
    "gzip": gzip.compress(delimited().encode()),
    "Excel's hint": "sep=;\n" + delimited(";"),
    "titles": "Results, March 2026\n\nSource: our lab\n" + delimited(";"),
    "blank rows and the header again": delimited(rows=[HEADER, ROWS[0], [], ["", "", ""], HEADER, ROWS[1]]),
    "remark": delimited() + "Source: a paper\n",
    "fence": f"```csv\n{delimited()}```\n",
    "JSON Lines": "\n".join(map(json.dumps, RECORDS)),
    "JSON": json.dumps(RECORDS, indent=1),
    "JSON with a wrapper": json.dumps({"rows": RECORDS, "warnings": []}),
    "JSON columns": json.dumps({name: [record[name] for record in RECORDS] for name in HEADER}),
    "JSON arrays": json.dumps([HEADER, *ROWS]),
    "Markdown": "# Title\n\nProse.\n\n| **model** | benchmark | score |\n|:--|--|--:|\n"
    "| [Modèle ±](https://example.org) | GSM8K | <b>74,5</b> |\n| o1 | AIME; 2024 | **83** |\nMore prose.",
    "xlsx": workbook([["Results"], [], HEADER, *ROWS]),
    "Parquet": parquet(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows_whatever_its_name(write, form):
    found = records(write(FORMS[form], "download"))
    assert [{name: plain_text(cell) for name, cell in row.items()} for _, row in found] == RECORDS


def test_a_row_is_numbered_by_the_line_on_which_it_begins(write):
    found = records(write('model,response\n\na,"| x |\n|---|\n| 1 |"\nb,two\n'))
    assert [(line, row["response"]) for line, row in found] == [(3, "| x |\n|---|\n| 1 |"), (6, "two")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("padding", [0, 120_000])
def test_each_encoding_gives_the_same_text_in_a_short_and_a_long_file(write, encoding, padding):
    text = "model,score\nCafé,74 ±2\n" + "Modèle ±,1\n" * padding
    assert records(write(text.encode(encoding)))[0][1] == {"model": "Café", "score": "74 ±2"}


@pytest.mark.parametrize(
    ("encoding", "question"),
    [
        ("cp1251", "Сколько будет два плюс два?"),
        ("cp1250", "Ile to będzie dwa plus dwa? Żółć"),
        ("shift_jis", "日本の首都はどこですか。漢字で答えてください。"),
        ("utf-16-le", "Сколько будет два плюс два?"),
        ("ascii", "Is ~{abcd~} or +AGEAYgBj- a word?"),
    ],
)
def test_tables_and_small_text_files_come_out_right_in_any_encoding(write, encoding, question):
    path = write(f"question,answer\r\n{question},4\r\n".encode(encoding))
    assert records(path)[0][1]["question"] == question
    assert read_text(path) == f"question,answer\n{question},4\n"


@pytest.mark.parametrize(("encoding", "last"), [("utf-8", "Café"), ("cp1251", "Сколько будет два плюс два")])
def test_the_encoding_may_show_only_at_the_end_of_a_long_file(write, encoding, last):
    text = "model,score\n" + f"{'a' * 100},1\n" * 15_000 + f"{last},2\n" * 20
    assert records(write(text.encode(encoding)))[-1][1]["model"] == last


def test_a_column_of_prose_is_not_parted_at_its_spaces(write):
    assert [row for _, row in records(write("response\nIt is two\nIt is six\n"))] == [
        {"response": "It is two"},
        {"response": "It is six"},
    ]


def test_terminal_colours_in_a_response_do_not_make_a_file_binary(write):
    assert records(write("id,response\n1,\x1b[31mé\x1b[0m\n"))[0][1]["response"] == "\x1b[31mé\x1b[0m"


def test_formulas_in_utf8_are_not_taken_for_another_encoding(write):
    text = r"$\frac{√2}{π}≤θ^{∘}×∞$ ∑_{}^{}|−|⌊x⌋ " * 40_000
    assert records(write(f"model,response\na,{text}\n"))[0][1]["response"] == text


def test_a_late_key_of_json_lines_is_a_column(write):
    assert records(write('{"a": 1}\n\n{"b": [2]}\n')) == [
        (1, {"a": 1, "b": None}),
        (3, {"a": None, "b": [2]}),
    ]


def test_json_lines_of_one_line_are_one_row(write):
    record = {"model": "m", "messages": [{"role": "user"}, {"role": "assistant"}]}
    assert records(write(json.dumps(record), "one.jsonl")) == [(1, record)]


def test_a_sheet_is_read_as_it_is_shown(write):
    def prepare(sheet):
        sheet["C2"].number_format = "0.0%"
        sheet.merge_cells("A2:A3")

    found = records(write(workbook([HEADER, ["o1", "GSM8K", 0.57], [None, "MATH", 0.5]], prepare)))
    assert [list(row.values()) for _, row in found] == [["o1", "GSM8K", "57%"], ["o1", "MATH", 0.5]]


def zip_of_zeros():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(40 * bounds.MEGABYTE))
    return stream.getvalue()


REFUSED = {
    "is empty": lambda: "",
    "holds no table": lambda: "\n \n",
    "line 2: a quoted cell": lambda: 'model,score\n"a,1\nb,2\n',
    "line 3: 3 cells": lambda: "model,score\na,1\nb,74,5\n",
    "line 3: the row has more cells": lambda: "|model|score|\n|-|-|\n|a|1|2|\n",
    "line 2, character 7": lambda: '{"a": 1}\n{"a": }\n',
    "line 2: this is no JSON object": lambda: '{"a": 1}\n[1]\n',
    "two values": lambda: '{"score": 1, "score": 2}',
    "damaged or cut short": lambda: gzip.compress(delimited().encode())[:-9],
    "no readable xlsx": lambda: workbook(ROWS)[:-100],
    "Parquet file is damaged": lambda: parquet()[:-10],
    "is an image": lambda: b"\x89PNG\r\n",
    "no text": lambda: bytes(100),
    "no text in one encoding": lambda: "model,score\né".encode() + b"a" * 3_000_000 + b",1\n\xe9,2\n",
    "nested more than 64": lambda: '{"a":' * 70 + "1" + "}" * 70,
    "nested more": lambda: "[" * 200_000,
    "cell is longer": lambda: "model,response\na," + "x" * (bounds.CELL_CHARACTERS + 1),
    "value is longer": lambda: json.dumps({"response": "x" * (bounds.CELL_CHARACTERS + 1)}),
    "line is longer": lambda: "a," * (bounds.LINE_BYTES // 2 + bounds.MEGABYTE),
    "2,000 columns": lambda: ",".join(["a"] * 3000),
    "unpacks to more than 32 MB": lambda: gzip.compress(b"\n" * bounds.MEGABYTE) * 40,
    "unpacks to more": zip_of_zeros,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_broken_or_oversized_file_is_refused_with_its_cause(write, message):
    with pytest.raises(ThinkledgerError, match=message):
        records(write(REFUSED[message]()))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text('ab1é≤ ,;|\t"\n-{', max_size=12).map(lambda text: f"x{text}"), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_whatever_the_csv_module_writes_reads_back(write, responses, separator, end, encoding):
    rows = [["problem_id", "response"], *enumerate(responses)]
    found = records(write(delimited(separator, end, rows).encode(encoding)))
    assert [row["response"] for _, row in found] == responses
