# hf-mrc train span-squad2 --model ENCODER
# Any AutoModelForQuestionAnswering on SQuAD 2.0. The result is a plain transformers checkpoint.
family: span
model: FacebookAI/roberta-base
dataset: squad2

per_device_train_batch_size: 16
learning_rate: 3.0e-5
warmup_steps: 0.06
weight_decay: 0.01
num_train_epochs: 2
save_steps: 2000
