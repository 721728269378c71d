# accelerate launch -m hf_mrc train mlt-questions
# The multi-task reader, taught both to answer SQuAD's questions and to write them.
family: multitask
model: deepset/roberta-base-squad2
lm_head_from: FacebookAI/roberta-base
dataset: squad

mode: both
num_beams: 3
extraction_weight: 1.0

per_device_train_batch_size: 32
learning_rate: 5.0e-5
warmup_steps: 0.06
weight_decay: 0.01
num_train_epochs: 5
save_strategy: epoch
