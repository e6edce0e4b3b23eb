import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "sentences.py"


@pytest.fixture
def read(tmp_path):
    def call(data):
        (tmp_path / "f.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
        return runpy.run_path(str(EXAMPLE))["read_sentences"](tmp_path / "f.csv").to_dict("list")

    return call


@pytest.mark.parametrize(
    "text",
    [
        'text,label\n"Well, no; é",2\nNA,10\n',
        'text, label\n"Well, no; é", 2\nNA , 10',
        'Label;Text\r\n2;"Well, no; é"\r\n;\r\n10;NA\r\n',
        "\ufefftext\ttarget\tid\nWell, no; é\t2\t0\nNA\t1E+01\t1\n",
        'My sentences\n\n,text,labels,\n0,"Well, no; é",2,\n1,NA,10,\n',
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(read, text):
    assert read(text) == {"text": ["Well, no; é", "NA"], "label": [2, 10]}


def test_a_column_that_is_not_read_is_named(read, capsys):
    assert read("text,mood\n007,good\n") == {"text": ["007"]}
    assert "none is named label: ['mood']" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sentence,label\na,1\n", "no column named 'text'.*sentence,label"),
        ("text,label\na,1\nwell, no,2\n", "line 3: it has 3 cells.*double quotes"),
        ("text\nwell, no\n", "line 2: it has 2 cells"),
        ('text,label\n"a,1\nb,2\n', "line 2: unexpected end"),
        ('text,label\n"a\nb",1\nc\n', "line 4: the label is missing"),
        ("text,Text\na,b\n", "two columns named 'text'"),
        ("text,label\n", "no row"),
        ("\n", "empty"),
        ("text\né\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_errors_name_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)
