# CLLMR's sensitivity study: spectrum rank and noise on several backbones, against RLMRec and LightGCN tuned alike.
trials: 40
seeds: 5

shared:
  - &trained
    layers: [1, 2, 3, 4]
    learning_rate: {low: 0.001, high: 0.03, log: true}
  - &aligned
    <<: *trained
    backbone: [lightgcn, lrgccf, sgl, simgcl, lightgcl]
    alignment_weight: {low: 0.001, high: 0.3, log: true}
    alignment_temperature: {low: 0.1, high: 1, log: true}

methods:
  lightgcn: *trained
  cllmr:
    <<: *aligned
    spectrum_rank: [16, 32, 64]
    spectrum_noise: {low: 0.001, high: 0.1, log: true}
    elbo_weight: {low: 0.0001, high: 0.01, log: true}
  rlmrec-con: *aligned
  rlmrec-gen: *aligned
  cllmr-paper:
