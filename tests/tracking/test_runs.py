import pytest

from small_sweep import DATA, sweep_results, trial
from steadyrec.tracking.runs import SweepRun


def open_run(workspace, **parameters):
    return SweepRun(workspace, "films", "abc123", DATA, {"space": "demo"} | parameters)


def children(client, run):
    runs = client.search_runs([run.experiment_id], order_by=["attributes.start_time"])
    return [each for each in runs if each.info.run_id != run.run_id]


def fail_once(monkeypatch, method, error):
    def fail(*arguments, **keywords):
        monkeypatch.undo()
        raise error

    monkeypatch.setattr(f"mlflow.MlflowClient.{method}", fail)


def test_two_trials_and_a_resume_are_one_parent_and_two_children(workspace, client):
    first = open_run(workspace)
    first.log_trial(trial(0))
    resumed = open_run(workspace, space="the same space, moved")
    for number in (0, 1, 1):
        resumed.log_trial(trial(number))

    assert resumed.run_id == first.run_id
    assert [(each.info.run_name, each.data.tags["mlflow.parentRunId"]) for each in children(client, first)] == [
        ("000 cllmr", first.run_id),
        ("001 cllmr", first.run_id),
    ]


def test_a_child_holds_its_settings_scores_and_curve(workspace, client):
    run = open_run(workspace)
    run.log_trial(trial(1))
    run.log_trial(trial(2, "ease", status="failed", error="out of memory", validation={}, curve=[]))
    good, failed = children(client, run)

    expected = {"method": "cllmr", "layers": "2", "gate": "none", "dataset_fingerprint": DATA.fingerprint}
    assert good.data.params.items() >= expected.items()
    assert good.data.metrics["validation_ndcg_at_20"] == pytest.approx(0.12)
    assert good.info.end_time - good.info.start_time == 2500
    losses = client.get_metric_history(good.info.run_id, "curve_loss")
    assert [(point.step, point.value) for point in losses] == [(1, 1), (2, 1 / 2), (3, 1 / 3)]
    assert (failed.info.status, failed.data.tags["error"]) == ("FAILED", "out of memory")


@pytest.mark.parametrize("moment", ["log_batch", "set_terminated"])
def test_a_half_logged_child_is_completed(workspace, client, monkeypatch, moment):
    run = open_run(workspace)
    fail_once(monkeypatch, moment, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt), run:
        run.log_trial(trial(0))
    assert client.get_run(run.run_id).info.status == "KILLED"

    open_run(workspace).log_trial(trial(0))
    (child,) = children(client, run)
    assert child.info.status == "FINISHED"
    assert len(client.get_metric_history(child.info.run_id, "curve_loss")) == 3


def test_a_trial_that_is_run_again_replaces_its_child(workspace, client):
    run = open_run(workspace)
    run.log_trial(trial(0, status="cut"))
    run.log_trial(trial(0, "ease", started=1.8e9))
    assert [each.info.run_name for each in children(client, run)] == ["000 ease"]


def test_an_outage_stops_no_sweep_and_finish_catches_up(workspace, client, monkeypatch):
    results = sweep_results(trials=[trial(0), trial(1)])
    run = open_run(workspace)
    fail_once(monkeypatch, "log_batch", ConnectionError("down"))
    for each in results.trials:
        run.log_trial(each)
    run.finish(results, {"report.html": b"<p>"})

    assert [each.info.status for each in children(client, run)] == ["FINISHED"] * 2
    parent = client.get_run(run.run_id)
    assert parent.info.status == "FINISHED"
    assert parent.data.metrics.items() >= {"champion_test_ndcg_at_20": 0.12, "llm_judge_auc": 0.7}.items()
    assert [each.path for each in client.list_artifacts(run.run_id)] == ["report.html"]


def test_a_rerun_keeps_what_the_first_run_paid(workspace, client):
    for asked in (40, 0):
        run = open_run(workspace)
        run.finish(sweep_results(trials=[], llm={"asked": asked}), {})
    assert [point.value for point in client.get_metric_history(run.run_id, "llm_asked")] == [40, 0]
