# Both papers' ablations. Nothing is searched, so each row differs from its full method in one part alone.
trials: 13
seeds: 5

methods:
  lightgcn:
  invgcllm:
  cllmr:
  invgcn:
  gcllm:
  invgcl:
  cllmr-no-counterfactual:
  cllmr-no-gate:
  cllmr-no-encoder:
  cllmr-no-sign:
  cllmr-no-noise:
