# hf-mrc train mlt-coqa-cpu
# A conversational reader in well under an hour on two cores. It starts from a SQuAD reader, and trains on short windows.
family: multitask
model: deepset/roberta-base-squad2
lm_head_from: FacebookAI/roberta-base
dataset: coqa

training_seq_len: 160
negative_windows: 0.03
extraction_weight: 1.0
held_out_share: 0.04

frozen: [word_embeddings]
dropout: 0
per_device_train_batch_size: 8
learning_rate: 5.0e-5
learning_rates: { type_head: 5.0e-4, lm_transform: 2.0e-4 }
warmup_steps: 0.06
weight_decay: 0.01
max_steps: 600
save_steps: 200
