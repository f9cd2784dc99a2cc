# The endpoint, for a Ray cluster that is running (`make cluster` starts one on this machine):
#
#     serve run --address auto serve/config.yaml
#
# Keep `--address auto`. Without it and without a cluster, `serve run` starts a Ray with Ray's own defaults, which
# listens on every interface and queries cloud metadata addresses. docs/serving.md has the rest.

proxy_location: HeadOnly # EveryNode suits host 0.0.0.0 behind a load balancer.

http_options:
  host: 127.0.0.1 # 0.0.0.0 needs STEADYREC_API_KEY in the cluster's environment.
  port: 8000
  request_timeout_s: 60

controller_options:
  runtime_env:
    env_vars:
      RAY_SERVE_THROUGHPUT_OPTIMIZED: "1"
      RAY_SERVE_ENABLE_HA_PROXY: "1" # Linux only. Elsewhere, delete `controller_options`.
      RAY_SERVE_HAPROXY_NBTHREAD: "1"
      RAY_SERVE_HAPROXY_RETRY_ON: conn-failure empty-response
      RAY_SERVE_HAPROXY_METRICS_ENABLED: "0"
      RAY_SERVE_HAPROXY_LOG_TARGET: ring@buf0
      RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S: "1"
      RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S: "60"

applications:
  - name: steadyrec
    route_prefix: /
    import_path: steadyrec.serving.deployment:build
    # Any of: model, name, home, min_replicas, max_replicas, max_queue, exact. They mean what they do for
    # `steadyrec serve`, and paths must be absolute.
    args: {}
