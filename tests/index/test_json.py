"""JSON Lines, JSON documents, standard input, and the limits on a record."""

import gzip
import json
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from es_cfd_plugin import CfdError, read_records
from es_cfd_plugin.files import json_text
from es_cfd_plugin.files.rows import MAX_RECORD_CHARACTERS
from es_cfd_plugin.limits import MAX_SENTENCES, MAX_TEXT_CHARACTERS
from tests.index.samples import WISH, json_lines, read, save

RECORDS = [
    {"id": "007", "text": "Größer\u2028wäre besser 🧥"},
    {"id": 8, "text": [WISH], "n": None},
]
SAVED_AS = {
    "lines": json_lines(RECORDS),
    "unescaped lines": "\r\n\r\n".join(json.dumps(x, ensure_ascii=False) for x in RECORDS),
    "joined files": "".join("\ufeff" + json_lines([record]) for record in RECORDS),
    "PowerShell": json_lines(RECORDS).encode("utf-16"),
    "array": json.dumps(RECORDS),
    "indented array": "\ufeff" + json.dumps(RECORDS, indent=2),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "wrapped array": json.dumps({"total": 2, "reviews": RECORDS, "next": None}, indent=1),
    "wrapped after a list": json.dumps({"errors": [], "reviews": RECORDS}, indent=1),
    "wrapped pages": "\n".join(json.dumps({"reviews": [x]}, indent=1) for x in RECORDS),
    "gzip": gzip.compress(json_lines(RECORDS).encode()),
}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("name", ["reviews.json", "reviews.jsonl", "reviews"])
def test_the_way_records_were_saved_changes_nothing(way, name):
    assert read(save(SAVED_AS[way], name)) == (RECORDS, {})


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.text('"\\]},\n ä', max_size=9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab"), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=50, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(VALUES, min_size=1, max_size=4), st.sampled_from([None, 1]), st.integers(2, 40))
def test_an_array_reads_alike_wherever_its_chunks_end(monkeypatch, values, indent, chunk):
    monkeypatch.setattr(json_text, "_CHUNK_CHARACTERS", chunk)
    records = [{"text": "a", "value": value} for value in values]
    assert read(save(json.dumps(records, indent=indent), "a.json")) == (records, {})
    assert read(save(json_lines(records), "a.jsonl")) == (records, {})


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("123456789012345678901234567890", "123456789012345678901234567890"),
        ("[18446744073709551615]", ["18446744073709551615"]),
        ("9007199254740993", 9007199254740993),
        ("NaN", None),
        ('"cut \\ud83e"', "cut \ufffd"),
        ('"raw\ttab"', "raw\ttab"),
    ],
)
def test_odd_values_lose_nothing(written, value):
    assert read(save(f'{{"text": "a", "v": {written}}}', "a.jsonl"))[0][0]["v"] == value


def test_broken_lines_are_reported_and_the_rest_go_on():
    lines = [b'{"text": "a"}', b'{"text": ', b"[1]", b'{"text": "\xe4"}', b"[" * 9999, b"{}"]
    records, rejects = read(save(b"\n".join(lines), "a.jsonl"))
    assert (records, list(rejects)) == ([{"text": "a"}, {}], [2, 3, 4, 5])
    assert "--encoding" in rejects[4]


def test_a_broken_record_in_an_indented_array_costs_only_itself():
    content = json.dumps([{"text": text} for text in "abc"], indent=2).replace('"b"', "b")
    records, rejects = read(save(content, "a.json"))
    assert (records, list(rejects)) == ([{"text": "a"}, {"text": "c"}], [5])


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_lines_with_no_text_stay_whole_and_a_cut_last_one_is_rejected(name):
    records = [{"images": [{"url": "x"}]}, {"text": "a"}, {"replies": [{"text": "b"}]}]
    records.append({"text": "c", "_rejected": False})
    found, rejects = read(save(json_lines(records) + '{"text": "cu', name))
    assert (found, list(rejects)) == (records, [5])


def test_stray_lines_around_an_array_cost_only_themselves():
    records, rejects = read(save(f"// Reviews\n{json.dumps(RECORDS)}\nDone.\n", "a.json"))
    assert (records, list(rejects)) == (RECORDS, [1, 3])


def test_an_array_that_was_cut_off_is_an_error():
    with pytest.raises(CfdError, match="ends inside its array"):
        read(save('[{"text": "a"},', "a.json"))


def test_a_misspelt_field_fails_before_any_record_is_given():
    records = read_records([{"title": "a", "review": {"body": "b"}}], ["title", "review.bdy"])
    with pytest.raises(CfdError, match=r"no field 'review\.bdy'.*'title', 'review\.body'"):
        next(records)


def test_standard_input_is_tagged_and_a_cut_emoji_breaks_nothing(es_cfd):
    result = es_cfd("tag", "-", input=f'{{"text": "🧥🧥 {WISH}"}}\n{{"text": "\\ud83e {WISH}"}}\n')
    tags = [json.loads(line)["cfd"]["text"] for line in result.stdout.splitlines()]
    clues = [tag["sentences"][0]["clues"][0] for tag in tags]
    assert result.exit_code == 0
    assert [(clue["start"], clue["end"]) for clue in clues] == [(5, 9), (4, 8)]


OVERSIZED = {
    "record is longer": {"text": "a", "photo": "x" * MAX_RECORD_CHARACTERS},
    "text is longer": {"text": "x" * (MAX_TEXT_CHARACTERS + 1), "photo": ""},
    "sentences": {"text": "Good<br>" * (MAX_SENTENCES + 1), "photo": ""},
}


@pytest.mark.parametrize("limit", OVERSIZED)
@pytest.mark.parametrize("form", ["csv", "jsonl", "json", "dicts"])
def test_a_record_past_a_limit_is_refused_alone(limit, form):
    small = {"text": "a", "photo": "x"}
    source = records = [small, OVERSIZED[limit], small]
    if form == "csv":
        source = save("text,photo\n" + "".join(f"{x['text']},{x['photo']}\n" for x in records))
    elif form != "dicts":
        source = save((json.dumps if form == "json" else json_lines)(records), f"a.{form}")
    found, rejects = read(source)
    assert found == [small, small]
    assert [limit in reason for reason in rejects.values()] == [True]


def test_reading_a_csv_loads_no_other_formats_library():
    script = (
        "import sys; from es_cfd_plugin.files import read_records; list(read_records(sys.argv[1]));"
        "print(*{'pyarrow', 'openpyxl', 'elasticsearch', 'numpy', 'gzip'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, save("text,n\na,1\n")]
    assert subprocess.check_output(command, text=True).strip() == ""
