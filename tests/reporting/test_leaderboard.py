import csv
import io
import re

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from small_sweep import DATA, finalist, sweep_results
from steadyrec.reporting.leaderboard import as_csv, as_latex, as_markdown, leaderboard

names = st.text("ab1 \n\t,\"'=+-@|*_`[]()<>!&#%$\\{}~^é", min_size=1).filter(str.strip)


def named(name):
    return sweep_results(data=DATA.model_copy(update={"name": name}), finalists=[finalist(name, 0.1)], baseline=name)


def test_rows_show_scores_margins_and_tests():
    header, rows = leaderboard(sweep_results())
    assert header[:5] == ["model", "validation ndcg@20", "test ndcg@20", "test recall@20", "against ease"]
    scores = ["0.1200", "0.1200 ± 0.0100", "0.2400 ± 0.0100"]
    assert rows[0][:5] == ["cllmr (champion, LLM)", *scores, "+20.0%, better (p = 0.004)"]
    assert [row[0] for row in rows[1:3]] == ["cllmr / shuffled (control)", "ease"]


@given(names)
@example("=HYPERLINK(1)")
def test_csv_keeps_names_as_text_and_scores_as_numbers(name):
    (row,) = csv.DictReader(io.StringIO(as_csv(named(name))))
    assert row["dataset"] in (name, f"'{name}")
    assert row["dataset"].lstrip()[0] not in "=+-@"
    assert float(row["test ndcg@20"]) == 0.1


@given(names)
def test_markdown_keeps_names_as_text(name):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(as_markdown(named(name)))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    assert cells[7][0].content == " ".join(name.split())


@given(names)
@example(r"\input{notes} 100% & more")
def test_latex_gets_no_command_or_column_from_a_name(name):
    def structure(latex):
        escapes = r"\\[&%$#_{}]|\\text(backslash|asciitilde|asciicircum|less|greater|bar)\{\}|\{[\[*]\}"
        return re.findall(r"\\[a-z]+|[\\&%$#_{}~^\n]", re.sub(escapes, "", latex))

    assert structure(as_latex(named(name))) == structure(as_latex(named("plain")))
