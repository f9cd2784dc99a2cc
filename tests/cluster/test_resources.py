import ray
from ray.core.generated.autoscaler_pb2 import ClusterConfig, NodeGroupConfig

from steadyrec.cluster.resources import Capacity, capacity


def test_a_running_cluster_is_read(ray_session):
    found = capacity()
    assert (found.cpus, found.gpus, found.node_cpus) == (2, 0, 2)
    assert (found.trial_resources(), found.concurrent_trials()) == ({"cpu": 1, "gpu": 0}, 2)


def test_workers_that_the_autoscaler_can_add_count(ray_session, monkeypatch):
    workers = NodeGroupConfig(resources={"CPU": 8, "GPU": 1}, max_count=4)
    config = ClusterConfig(node_group_configs=[workers])
    monkeypatch.setattr("ray._private.state.state.get_cluster_config", lambda: config)
    found = capacity()
    assert (found.cpus, found.gpus, found.node_cpus) == (32, 4, 8)


def test_without_a_cluster_this_machine_is_read(monkeypatch):
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "init", None)
    monkeypatch.setattr("ray._private.utils.get_num_cpus", lambda: 6)
    found = capacity()
    assert (found.cpus, found.node_cpus) == (6, 6)
    assert found.node_memory > 0


def test_trials_share_gpus():
    cluster = Capacity(cpus=16, gpus=2, node_cpus=8, node_memory=0)
    assert (cluster.trial_resources(), cluster.concurrent_trials()) == ({"cpu": 1, "gpu": 0.25}, 8)
    assert [cluster.concurrent_trials(share) for share in (1, 0.4, 0.05, 0)] == [2, 4, 16, 16]
