# E2E with none of its texts: a small language model writes the training texts from the inputs.
# docs/results.md says how the teacher was served.
task: records
data:
  dataset: e2e
  root: data/e2e
  train: trainset.csv
  test: testset_w_refs.csv
  target: ref  # read only from the test set, to score the student
  attributes: [name, eatType, food, priceRange, customer rating, area, familyFriendly, near]
teacher:
  model: openai:SmolLM2-360M-Instruct
  base_url: http://127.0.0.1:8080/v1
  examples: e2e-teacher-examples.csv
  rows: 300
  facts: 3
  decode:
    system_prompt: Write one sentence that states every fact given, and nothing else.
    temperature: 0
    max_new_tokens: 50
    retries: 0
    concurrency: 8
decode: {beam_size: 3, consensus: 0}
tune: {space: {}}
output: runs/e2e-teacher
