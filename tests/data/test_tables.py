"""A file as people save it gives the clean file's fingerprint, or one line that says why not."""

import bz2
import json
import lzma
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from steadyrec import InputError, inspect
from steadyrec.data import files, tables

ROWS = [
    (f"{user:03}", f"{(user * 3 + step) % 11:03}", 3.5 + step % 2, 1_700_000_000 + 86_400 * (user + 7 * step))
    for user in range(8)
    for step in range(5)
]
NAMES = ("user", "item", "rating", "time")
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]


def text(separator=",", header=NAMES, rows=ROWS):
    return "".join(separator.join(map(str, row)) + "\n" for row in [*([header] if header else []), *rows])


CLEAN = text()
SAME = {
    "semicolons, decimal commas": text(";").replace(".", ","),
    "tabs": text("\t"),
    "pipes": text("|"),
    "spaces": text(" "),
    "double colons": text("::", header=None),
    "no header": text("\t", header=None),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": text("\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 9).replace("0\n", "0\r", 3),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n", 3) + "\n\n",
    "title": 'Our "best" customers; May, 2024\n\n' + CLEAN,
    "padded title": "User report;;;\n;;;\n" + text(";"),
    "separator hint": "sep=;\n" + text(";"),
    "spaces around": text(" , "),
    "quoted": "".join(f'"{line}"\n' for line in text('","').splitlines()),
    "quoted, with spaces": "".join(f'"{line}"\n' for line in text('" "').splitlines()),
    "other names": text(header=["Customer ID", "PRODUCT_ID", "Stars", "createdAt"]),
    "recbole names": text("\t", ["user_id:token", "item_id:token", "rating:float", "timestamp:float"]),
    "other order": text(header=NAMES[::-1], rows=[row[::-1] for row in reversed(ROWS)]),
    "index column": text(header=["", *NAMES], rows=[(number, *row) for number, row in enumerate(ROWS)]),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "two files joined": text(rows=ROWS[:9]) + text(rows=ROWS[9:]),
    "json lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
}


@pytest.fixture(scope="module")
def clean(read):
    return read(pa.Table.from_pylist(RECORDS)).cut_hash


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_messy_file_reads_as_the_clean_one(content, write, read, clean):
    assert read(write("log.csv", content), split="timeline").cut_hash == clean


def test_every_container_reads_the_same(write, read, clean, tmp_path):
    table = pa.Table.from_pylist(RECORDS)
    pq.write_table(table, tmp_path / "log.parquet")
    pq.write_to_dataset(table, tmp_path / "by user", partition_cols=["user"])
    write("by user/_SUCCESS", "")
    write("spark/part-0.csv", text(rows=ROWS[:7]))
    write("spark/part-1.csv.gz", text(rows=ROWS[7:]))
    write("spark/part-2.csv", "")
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("export/log.csv", CLEAN)
    for data in [
        *(tmp_path / name for name in ["log.parquet", "by user", "spark", "log.zip"]),
        write("a [b] *?/LOG.CSV.gz", CLEAN),
        write("log.csv.bz2", bz2.compress(CLEAN.encode())),
        write("log.csv.xz", lzma.compress(CLEAN.encode())),
        write("log.csv.zst", pa.compress(CLEAN.encode(), "zstd", asbytes=True)),
        write("log.json", json.dumps(RECORDS, indent=1)),
        write("log.csv", CLEAN).as_uri(),
    ]:
        assert read(data).cut_hash == clean, data


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_ids_come_back_unchanged(name, write, read):
    ids = ["007", "7", "1e3", "NA", "null", "#1", "'a'", "9007199254740992", "9007199254740993", "2024-01-31"]
    ids.append("A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11")
    rows = [(id_, id_) for id_ in ids] + [("", "7")]
    lines = "".join(json.dumps({"user": user, "item": item}) + "\n" for user, item in rows)
    path = write(name, text(header=NAMES[:2], rows=rows) if name == "log.csv" else lines)
    train = read(path).train
    assert train.users.ids.to_pylist() == train.items.ids.to_pylist() == sorted(ids)
    assert inspect(path)["dropped"] == {"blank_id": 1}


def test_json_numbers_are_exact_ids(write, read):
    ids = [2**53, 2**53 + 1, 2**70, 2**70 + 1, "x"]
    path = write("log.jsonl", "".join(json.dumps({"user": id_, "item": 1}) + "\n" for id_ in ids))
    assert read(path).train.users.ids.to_pylist() == sorted(map(str, ids))


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_first_quote_past_the_dialect_sample_is_a_quote(separator, write, read):
    rows = [(number, 1, "fine") for number in range(25_000)] + [("last", 1, f'"so{separator}\n""so"""')]
    train = read(write("log.csv", text(separator, ["user", "item", "review"], rows))).train
    assert len(train.users) == 25_001
    assert train.reviews[-1].as_py() == f'so{separator.strip()} "so"'


def test_an_unquoted_tab_file_keeps_its_quotes(write, read):
    path = write("log.tsv", 'user\titem\treview\na\t1\t"Great" film\nb\t1\t"unclosed\nc\t1\tfine\n')
    assert read(path).train.reviews.to_pylist() == ['"Great" film', '"unclosed', "fine"]


def test_latin_1_needs_the_option_outside_movielens(write, read):
    content = "1::é1::5::1\n".encode("latin-1")
    with pytest.raises(InputError, match=r"log\.dat is not UTF-8.*--encoding"):
        read(write("log.dat", content))
    for split in read(write("log.dat", content), encoding="latin-1"), read(write("ratings.dat", content)):
        assert split.train.items.ids.to_pylist() == ["é1"]


def test_options_settle_columns(write, read, clean):
    named = write("named.csv", "Export\n" + text(header=["wer", "was", "wie", "wann"]))
    assert read(named, user_column="Wer", item_column="was", rating_column="wie", time_column="wann").cut_hash == clean
    bare = write("bare.csv", text(header=None, rows=[row[::-1] for row in ROWS]))
    assert read(bare, user_column="4", item_column="3", rating_column="2", time_column="1").cut_hash == clean
    assert read(write("log.csv", CLEAN), time_column="none").kind == "random"


def test_what_is_skipped_is_said(write):
    notes = " ".join(inspect(write("log.csv", "My log\n" + CLEAN + "9, 9\n" + CLEAN))["notes"])
    for said in (
        "1 lines above the header",
        "1 repeats of the header",
        "1 rows have fewer cells",
        "trimmed",
        "Merged 40",
    ):
        assert said in notes


REFUSED = {
    "who,what\na,b\n": r"Columns found: 'who', 'what'.*--user-column",
    "user_id,customer_id,item\na,b,c\n": r"more than one column could be the user.*'user_id', 'customer_id', 'item'",
    "user,rating\na,1\n": "no column is recognised as the item",
    "B001,A1,5,1700000000\n": "by number",
    "user,item,rating\na,b,4\nc,d,good\n": r"data row 2: 'good' in column 'rating' is not a number",
    "user;item;rating\na;b;1,234\n": "ambiguous",
    "user,item,rating\na,b,inf\n": "finite",
    "user,item,rating\na,b,4\nc,d,4,5\n": "more cells",
    'user,item\na,"b\nc,d\ne,f"\n': "stray quote",
    'user,item,review\na,b,fine\nc,d,"open\ne,f,fine\n': "never closed, near line 3",
    "1,2,3\n4,5\n": "different lengths",
    '{"user": {"0": 1, "1": 2}, "item": {"0": 1, "1": 2}}': "a list or a record",
    '{"user": 1, "item": [1, 2]}': "a list or a record",
    "": "is empty",
    "user,item\n": "no data rows",
    "user,item\n,b\n": "no rows with both",
    '{"user": 1, "item": 2}\n{"user": \n': "Cannot read log.csv",
}


@pytest.mark.parametrize(("content", "message"), REFUSED.items(), ids=range(len(REFUSED)))
def test_a_bad_file_gets_one_line(content, message, write, read):
    with pytest.raises(InputError, match=message) as error:
        read(write("log.csv", content))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("name", ["log.parquet", "log.csv.bz2", "log.csv.xz", "log.zip", "log.xlsx"])
def test_a_damaged_or_foreign_file_is_named(name, write, read):
    with pytest.raises(InputError, match=name):
        read(write(name, CLEAN))


def test_a_cut_off_archive_is_not_read_in_part(write, read):
    path = write("log.csv.gz", CLEAN)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="Cannot read"):
        read(path)


def test_limits(write, read, monkeypatch, tmp_path):
    long = "x" * (tables.MAX_ROW_BYTES + 1)
    for name, content in {
        "early.csv": f"user,item,review\na,b,{long}\n",
        "late.csv": text(header=["user", "item", "review", "x"]) + f"a,b,{long},\n",
        "long.jsonl": json.dumps({"user": 1, "item": 1, "review": long}),
        "id.csv": f"user,item\na,{long[:2000]}\n",
        "wide.csv": "user,item" + ",x" * 2000 + "\n",
    }.items():
        with pytest.raises(InputError, match="limit"):
            read(write(name, content))

    monkeypatch.setattr(files, "ANY_EXPANSION_BYTES", 1000)
    repetitive = "user,item\n" + "a,b\n" * 500_000
    with zipfile.ZipFile(tmp_path / "log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log.csv", repetitive)
    for path in write("log.csv.gz", repetitive), tmp_path / "log.zip":
        with pytest.raises(InputError, match="200 times its size"):
            read(path)
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="more than the limit"):
        read(write("log.csv", CLEAN))


def test_the_reader_may_not_fetch_extensions():
    with tables.database("test") as connection:
        assert connection.sql("SELECT current_setting('autoinstall_known_extensions')").fetchall() == [(False,)]
