"""Reading documents, cutting them into words, and choosing a vocabulary."""

import gzip
from collections import Counter
from itertools import pairwise

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emcli
from emcli.data.readers import documents
from emcli.data.readers.words import words_of
from emcli.errors import InputError
from emcli.monitor import Monitor
from emcli.options import Options

TEXTS = ["Tea, tea and cake.", "", "oak\telm (oak)"]
BAGS = [{"tea": 2, "and": 1, "cake": 1}, {}, {"oak": 2, "elm": 1}]
MATRIX = "%%MatrixMarket matrix coordinate integer general\n% a comment\n3 5 6\n"
ENTRIES = [(3, 5, 1), (1, 1, 1), (1, 2, 1), (1, 3, 1), (3, 4, 2), (1, 1, 1)]


def bags(source, **options):
    found = []
    for batch in documents.read_documents(source, Options("lda", **options), Monitor()):
        words, counts = batch.columns["word"], batch.columns["count"]
        for first, end in pairwise(batch.units.offsets):
            found.append({words.texts[words.codes[at]]: counts[at] for at in range(first, end) if counts[at]})
    return found


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return str(path)


def vocabulary(texts, **options):
    return emcli.fit("plsa", texts, k=1, **options).to_dict()["parameters"]["vocabulary"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don’t touch O'Brien's B2B-plan, w_12!", "don't touch o'brien b2b plan w_12"),
        ("L'été cafe\u0301 Straße", "été café straße"),
        ("हिन्दी भाषा। தமிழ்", "हिन्दी भाषा தமிழ்"),
        ("می\u200cخواهم м'яч 한국어", "می\u200cخواهم м'яч 한국어"),
        ("我爱吃梨，也买iPhone手机。", "我 爱 吃 梨 也 买 iphone 手机"),
        ("no\u00a0break hy\u00adphen 🙂 --", "no break hyphen"),
    ],
)
def test_words_of_any_script_stay_whole(text, words):
    assert bags([text]) == [Counter(words.split())]


@given(st.lists(st.text(" \tabAB'’s.-é́中文1", max_size=30), min_size=1, max_size=6), st.booleans())
def test_counting_by_pieces_equals_cutting_each_whole_document(texts, keep_case):
    assert bags(texts, keep_case=keep_case) == [Counter(words_of(text, keep_case)) for text in texts]


@pytest.mark.parametrize("batch_bytes", [8, 1 << 20])
def test_every_form_gives_the_same_documents(tmp_path, monkeypatch, batch_bytes):
    monkeypatch.setattr(documents, "BATCH_BYTES", batch_bytes)
    frame = pd.DataFrame({"id": [1, 2, 3], "body": TEXTS})
    frame.to_csv(tmp_path / "table.csv", index=False)
    frame.to_parquet(tmp_path / "table.parquet")
    frame.to_json(tmp_path / "table.jsonl", orient="records", lines=True)
    (tmp_path / "lines.gz").write_bytes(gzip.compress("\r\n".join(TEXTS).encode("utf-16")))
    for name, text in zip(["a.txt", "b", "c/d.md", ".hidden", "e.png"], [*TEXTS, "no", "no"], strict=True):
        written(tmp_path / "folder" / name, text.replace(" ", "\n"))
    words = written(tmp_path / "words.txt", "Tea\nand\ncake\noak\nelm\n")
    by_row = MATRIX + "".join(f"{row} {column} {count}\n" for row, column, count in ENTRIES)
    by_column = MATRIX.replace("3 5", "5 3") + "".join(f"{column} {row} {count}.0\n" for row, column, count in ENTRIES)

    assert bags(written(tmp_path / "lines.txt", "\n".join(TEXTS))) == BAGS
    assert bags(tmp_path / "lines.gz", encoding="utf-16") == BAGS
    assert bags(tmp_path / "folder") == bags(TEXTS) == bags(frame["body"]) == BAGS
    assert bags([text.split() for text in TEXTS]) == BAGS
    for table in [frame, *tmp_path.glob("table.*")]:
        assert bags(table, text="body") == BAGS
    for matrix in (by_row, by_column):
        assert bags(written(tmp_path / "counts.mtx", matrix), vocabulary=words) == BAGS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (MATRIX + "1 1 1\n", "announces 6 entries, but has 1"),
        (MATRIX + "1 1 1\n1 6 1\n", "line 5: expected a row up to 3, a column up to 5"),
        (MATRIX + "1 1 0.5\n", "line 4.*counts, not weights"),
        (MATRIX + "1 1 -1\n", "line 4"),
        (MATRIX + "1 1 1\n1 x\n", "line 5"),
        (MATRIX.replace("3 5", "3 4"), "has 5 words"),
        (MATRIX.replace("3 5", "99999999999 5"), "line 3"),
        (MATRIX.replace("coordinate", "array"), "line 1"),
    ],
)
def test_a_broken_matrix_is_refused_at_its_line(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        bags(written(tmp_path / "counts.mtx", content), vocabulary=written(tmp_path / "words", "a\nb\nc\nd\ne"))


def test_what_a_form_needs_is_asked_for(tmp_path):
    (tmp_path / "folder").mkdir()
    for source, remedy in [
        (tmp_path / "folder", "no text files"),
        (written(tmp_path / "counts.mtx", MATRIX), "--vocabulary"),
        (written(tmp_path / "table.csv", "id,body\n1,tea\n"), "--text"),
        (written(tmp_path / "empty.txt", ""), "is empty"),
    ]:
        with pytest.raises(InputError, match=remedy):
            bags(source)


def test_each_filter_removes_its_own_words(tmp_path):
    texts = ["The tea und 12 cup", "the tea oak x", "tea oak Oak"]
    assert vocabulary(texts) == ["oak", "tea", "cup", "und"]
    assert vocabulary(texts, stop_words="German,en", keep_case=True) == ["tea", "oak", "Oak", "cup"]
    assert vocabulary(texts, stop_words="none", min_count=2) == ["oak", "tea", "the"]
    assert vocabulary(texts, max_share=2 / 3) == ["oak", "cup", "und"]
    own = written(tmp_path / "stop.txt", "# cup\nTEA\nOak's\n")
    assert vocabulary(texts, stop_words=own) == ["the", "12", "cup", "und", "x"]
    with pytest.raises(InputError, match="neither a file nor a language"):
        vocabulary(texts, stop_words="klingon")


def test_a_large_corpus_loses_its_rare_and_its_ubiquitous_words():
    texts = [f"news once{n} " + " ".join(f"w{(n * 40 + at) % 2000}" for at in range(40)) for n in range(300)]
    assert set(vocabulary(texts)) == {f"w{n}" for n in range(2000)}


def test_new_text_is_treated_as_the_fit_was(tmp_path):
    fit = emcli.fit("plsa", ["Apple phone", "apple pie"] * 3, k=2, keep_case=True)
    written(tmp_path / "folder" / "firm.txt", "An Apple.")
    written(tmp_path / "folder" / "fruit.txt", "An apple.")
    by_file = fit.predict(tmp_path / "folder")
    assert list(by_file["document"]) == ["firm.txt", "fruit.txt"]
    table = pd.DataFrame({"id": ["a", "b", "c"], "body": ["phone", None, "pie"]})
    by_row = fit.predict(table, text="body", keep=["id"])
    assert list(by_row["id"]) == ["a", "b", "c"]
    assert list(by_row["label"][::2]) == list(by_file["label"]) and by_row["p_0"][1] == 0.5
