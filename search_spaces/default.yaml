# The space for real data. Methods get their first trial in this order, so the order decides what a short sweep tries.
# Those that the data or --llm none rules out are skipped. The format is in docs/sweeps.md.
trials: 40
seeds: 3

shared:
  - &corrected
    correct_popularity: true
  - &linear
    <<: *corrected
    ridge: {low: 30, high: 1500, log: true}
  - &trained
    <<: *corrected
    layers: [1, 2, 3, 4]
    dimensions: [32, 64, 128]
    learning_rate: {low: 0.001, high: 0.03, log: true}
    weight_decay: {low: 1.0e-7, high: 1.0e-4, log: true}
  - &contrastive
    <<: *trained
    temperature: {low: 0.1, high: 1, log: true}
    contrast_weight: {low: 0.01, high: 1, log: true}

methods:
  popularity:
  ease: *linear
  lightgcn: *trained

  invgcllm:
    <<: *trained
    learning_rate: {low: 0.0001, high: 0.03, log: true}
    bpr_weight: {low: 0.01, high: 100, log: true}
    temperature: {low: 0.1, high: 1, log: true}
    rank_from: [main, causal]
    # The LLM judges the largest K once for each pair of the next two, so these three set its cost.
    candidates: [25, 50, 100, 150]
    environments: [3, 5]
    invariant_ratio: [0.7, 0.9]
  cllmr:
    <<: *trained
    spectrum_rank: [16, 32, 64]
    spectrum_noise: {low: 0.001, high: 0.1, log: true}
    alignment_weight: {low: 0.001, high: 0.3, log: true}

  ease-normalised:
    <<: *linear
    ridge: {low: 15, high: 600, log: true}
    degree_ridge: {low: 0.3, high: 10, log: true}
    user_power: {low: 0, high: 0.8}
    item_power: {low: -0.1, high: 0.35}
  lightgcn-softmax:
    <<: *trained
    method: lightgcn
    loss: softmax
    dimensions: [64, 128]
    softmax_temperature: {low: 0.05, high: 0.5, log: true}
  trending: # recent popularity, where the data has times
    <<: *corrected
    method: popularity
  gfcf:
    <<: *corrected
    filter_rank: [16, 32, 64, 128, 256]
    filter_weight: {low: 0.05, high: 3, log: true}
  l3ae: &text-aware
    <<: *linear
    text_weight: {low: 3, high: 500, log: true}
  l3ae-profiles:
    <<: *text-aware
    method: l3ae
    text: profiles
  xsimgcl: *contrastive
  directau:
    <<: *trained
    uniformity_weight: {low: 0.2, high: 5, log: true}
  rlmrec-con:
    <<: *trained
    alignment_weight: {low: 0.001, high: 0.3, log: true}
  drgnn:
    <<: *trained
    robust_temperature: {low: 0.005, high: 0.5, log: true}
  simgcl: *contrastive

  cllmr-paper:
  invgcllm-paper:
