# Shopify's sample fashion export, with one row a product and its descriptions removed.
# docs/results.md says how the teacher was served.
task: records
data:
  root: data/fashion
  train: train.csv
  attributes: [Title, Vendor, Type, Color, Price]
teacher:
  model: openai:SmolLM2-360M-Instruct
  base_url: http://127.0.0.1:8080/v1
  examples: fashion-teacher-examples.csv
  rows: 80
  facts: 2
  decode:
    system_prompt: Write one sentence that states every fact given, and nothing else.
    temperature: 0
    max_new_tokens: 50
    retries: 0
    concurrency: 8
speaker: {epochs: 15}
listener: {epochs: 10}
decode: {beam_size: 3, consensus: 0}
tune: {space: {}}
output: runs/fashion-teacher
