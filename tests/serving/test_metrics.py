from types import SimpleNamespace

from prometheus_client.parser import text_string_to_metric_families

from small_models import small_model
from steadyrec.serving.metrics import Metrics


def samples(text):
    families = list(text_string_to_metric_families(text))
    assert len({family.name for family in families}) == len(families)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_replies_are_counted_by_status_and_answers_by_source(client_of):
    client = client_of(small_model())
    client.post("/recommend/batch", json={"queries": [{"user": 1}, {"user": 2}, {}]})
    client.post("/recommend", json={"k": 0})
    expected = {
        ("steadyrec_responses_total", "only", "200"): 1,
        ("steadyrec_responses_total", "only", "422"): 1,
        ("steadyrec_request_seconds_count", "only"): 2,
        ("steadyrec_answers_total", "only", "user"): 2,
        ("steadyrec_answers_total", "only", "popular"): 1,
        ("steadyrec_batch_size_sum", "only"): 3,
        ("steadyrec_model_info", "only", "saved"): 1,
    }
    assert expected.items() <= samples(client.get("/metrics").text).items()


def test_one_replica_reports_for_all():
    def replica(version, problem):
        return SimpleNamespace(current=SimpleNamespace(version=version), problem=problem)

    peer = Metrics(replica('a "folder"\\', "MLflow is down"), "b")
    merged = samples(Metrics(replica("2", None), "a", lambda: [peer.snapshot()]).of_all_replicas().decode())
    assert {key: value for key, value in merged.items() if key[0].startswith("steadyrec_model")} == {
        ("steadyrec_model_info", "a", "2"): 1,
        ("steadyrec_model_info", "b", 'a "folder"\\'): 1,
        ("steadyrec_model_stale", "a"): 0,
        ("steadyrec_model_stale", "b"): 1,
    }
