# hf-mrc train quickstart
# A small conversational reader in a few minutes, from twenty invented, model-labelled stories. It shows the whole way
# from training to answering; for a reader to use, train mlt-coqa-cpu.
family: multitask
model: deepset/tinyroberta-squad2
lm_head_from: distilbert/distilroberta-base
train_file: quickstart-train.json
eval_file: quickstart-eval.json

extraction_weight: 1.0
frozen: [word_embeddings]
dropout: 0
per_device_train_batch_size: 8
learning_rate: 5.0e-5
learning_rates: { type_head: 1.0e-3, lm_transform: 2.0e-4 }
warmup_steps: 0.1
num_train_epochs: 5
logging_steps: 24
save_strategy: "no"
