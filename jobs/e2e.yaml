# Shen et al. 2019 on the E2E data set (github.com/tuetschek/e2e-dataset), in the paper's way:
# placeholders for two attributes, the training pairs as they are, and no retries.
task: records
data:
  dataset: e2e
  root: data/e2e
  train: trainset.csv
  dev: devset.csv
  test: testset_w_refs.csv
  input: mr
  target: ref
  copied: [name, near]
  paraphrased: [eatType, food, priceRange, customer rating, area, familyFriendly]
  mend: false
  grounded: false
output: runs/e2e
speaker: {width: 256, epochs: 6, learning_rate: 0.003}
listener: {width: 64}
systems: [greedy, base, ensemble, reconstructor, distractor, tgen]
tune:
  space:
    lambda: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    alpha: [0.1, 0.2, 0.5, 1]
    belief: [bayes, literal, uniform]
    beam_size: [5, 10]
  objective: [bleu, nist, meteor, rouge_l, cider]
