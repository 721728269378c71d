# accelerate launch -m hf_mrc train mlt-coqa
# The multi-task reader on CoQA, with the settings of Qian et al. (2020). Their UniLM weights are not on the Hub, so
# this starts from RoBERTa; for theirs, see hf_mrc.convert_unilm.
family: multitask
model: FacebookAI/roberta-base
dataset: coqa

max_seq_len: 470
max_question_len: 60
max_answer_len: 42
history_turns: 2
window: overlap
span_labels: exact
decoding: generate
num_beams: 3
extraction_weight: 0.245
type_weight: 1.0

per_device_train_batch_size: 12
gradient_accumulation_steps: 4 # 48 on one device; divide by the number of devices
learning_rate: 2.0e-5
warmup_steps: 0.1
weight_decay: 0.01
num_train_epochs: 10
save_strategy: epoch
