# accelerate launch -m hf_mrc train seq2seq-questions [--model MODEL]
# Any AutoModelForSeq2SeqLM, taught to write SQuAD's questions. The result is a plain transformers checkpoint.
family: seq2seq
model: google/flan-t5-base
dataset: squad

mode: ask
num_beams: 3

per_device_train_batch_size: 32
learning_rate: 1.0e-4
warmup_steps: 0.02
num_train_epochs: 3
save_strategy: epoch
