import json
import subprocess
import sys

import pytest


def test_json_is_the_whole_of_standard_output(run_command):
    code, out, _ = run_command("inspect", "demo", "--split", "random", "--json")
    summary = json.loads(out)
    assert (code, summary["users"], summary["items"], summary["synthetic"]) == (0, 150, 120, True)
    assert sum(summary["splits"].values()) == summary["interactions"]


def test_the_text_says_what_was_dropped_and_how_far_the_parts_are(run_command, tmp_path):
    (tmp_path / "log.csv").write_text("user,item,rating,[bold]\na,x,5,\na,x,5,\na,y,1,\n,y,5,\n")
    code, out, _ = run_command("inspect", tmp_path / "log.csv")
    assert code == 0
    for said in "Read 4 rows", "blank user or item", "Merged 1", "above 2.5", "[bold]", "top fifth", "Too few users":
        assert said in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "No such file or folder: missing.csv"),
        (["deno"], "Did you mean 'demo'?"),
        (["demo", "--items", "missing.csv"], "missing.csv"),
        (["demo", "--split", "weekly"], "Invalid split 'weekly'"),
        (["demo", "--min-rating", "high"], "Invalid min_rating"),
        (["demo", "--encoding", "rot13"], "Invalid encoding"),
        (["demo", "--core", "500"], "leaves no interaction"),
    ],
)
def test_a_mistake_exits_with_2_and_one_line(arguments, message, run_command):
    code, out, error = run_command("inspect", *arguments)
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert message in error


def test_datasets_lists_terms(run_command):
    code, out, _ = run_command("datasets")
    assert code == 0
    assert all(word in out for word in ["ml-100k", "rlmrec-steam", "drgnn-yahoo", "Non-commercial"])


def test_inspect_imports_no_heavy_library():
    script = "import sys, steadyrec; steadyrec.inspect('demo'); print(*{'torch', 'sklearn', 'ray'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""
