# hf-mrc train mlt-questions-cpu
# A question writer in half an hour on two cores. It only asks, and sees a short stretch around each answer.
family: multitask
model: FacebookAI/roberta-base
dataset: squad

mode: ask
asking_seq_len: 56
num_beams: 3
extraction_weight: 0
type_weight: 0
held_out_share: 0.015

frozen: [word_embeddings]
dropout: 0
per_device_train_batch_size: 16
learning_rate: 1.0e-4
warmup_steps: 0.05
weight_decay: 0.01
max_steps: 550
save_steps: 250
