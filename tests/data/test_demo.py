import numpy as np

from small_data import demo_split
from steadyrec.data import demo
from steadyrec.data.load import load_split


def test_the_demo_is_labelled_readable_and_repeatable():
    split = load_split("demo")
    assert split.synthetic and split.protocol.startswith("Synthetic")
    assert split.train.matrix.shape == (150, 120)
    assert len(set(split.train.item_text.attributes["title"].to_pylist())) == 120
    assert split.cut_hash == demo_split().cut_hash != demo_split(seed=1).cut_hash


def test_spurious_edges_are_off_taste_and_come_in_passing_promotions():
    whole = demo_split().everything()
    spurious = demo.spurious_edges(whole)
    assert 0.15 < spurious.mean() < 0.2
    genres = np.array(whole.item_text.attributes["genres"].to_pylist())[whole.edge_items]
    for user in range(len(whole.users)):
        taste = set(genres[(whole.edge_users == user) & ~spurious])
        assert len(taste) <= 2 and not taste & set(genres[(whole.edge_users == user) & spurious])
    for item in np.unique(whole.edge_items[spurious]):
        assert np.ptp(whole.times[(whole.edge_items == item) & spurious]) < 30 * 86_400 * 10**6


def test_other_sizes():
    assert demo_split(20, 18).everything().matrix.shape == (20, 18)
    titles = demo.generate(5, 400).data.item_catalogue.text.attributes["title"]
    assert len(set(titles.to_pylist())) == 400
