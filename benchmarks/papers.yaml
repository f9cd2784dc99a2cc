# Each paper's method against its backbone, tuned alike, and against its controls. docs/results.md has the outcome.
trials: 20
seeds: 3

shared:
  - &trained
    layers: [2, 3, 4]
    learning_rate: {low: 0.001, high: 0.01, log: true}
    weight_decay: {low: 1.0e-6, high: 1.0e-4, log: true}

methods:
  lightgcn: *trained
  invgcllm:
    <<: *trained
    bpr_weight: {low: 10, high: 100, log: true}
    rank_from: [main, causal]
  cllmr: *trained
