# Small enough for two cores: the baselines, both papers' methods, and a few searched trials.
trials: 10
seeds: 2

shared:
  - &trained
    epochs: 60
    learning_rate: {low: 0.008, high: 0.05, log: true}
    layers: [1, 2, 3]

methods:
  popularity:
  ease:
    ridge: {low: 5, high: 500, log: true}
  lightgcn: *trained
  invgcllm:
    <<: *trained
    candidates: [30, 60]
    bpr_weight: {low: 0.01, high: 100, log: true}
    temperature: {low: 0.1, high: 1, log: true}
  cllmr:
    <<: *trained
    spectrum_rank: [8, 16, 32]
    spectrum_noise: {low: 0.001, high: 0.1, log: true}
