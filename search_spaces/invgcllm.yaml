# InvGCLLM's sensitivity study: λ, layers, both Ks and both τs, against a LightGCN that is tuned alike.
trials: 50
seeds: 5

shared:
  - &trained
    layers: [1, 2, 3, 4, 5]
    learning_rate: {low: 0.0001, high: 0.03, log: true}

methods:
  lightgcn: *trained
  invgcllm:
    <<: *trained
    bpr_weight: {low: 0.01, high: 100, log: true}
    temperature: {low: 0.05, high: 1, log: true}
    rank_from: [main, causal]
    # With a GPU, raise these to shares of the edges, such as [0.01, 0.03, 0.1].
    candidates: [25, 50, 100, 150]
    environments: [2, 3, 5]
    invariant_ratio: [0.5, 0.7, 0.9]
  # The baselines of its Table I
  sgl:
  lightgcl:
  invcf:
  bod:
  apda:
  graphda:
  drgnn:
  invgcllm-paper:
