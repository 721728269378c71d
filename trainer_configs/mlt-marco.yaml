# accelerate launch -m hf_mrc train mlt-marco
# Well-formed answers to MS MARCO's queries from their gold passages, with the settings of Qian et al. (2020).
extends: mlt-coqa
dataset: marco

max_seq_len: 176
doc_stride: 32
max_answer_len: 40
extraction_weight: 0.1
type_weight: 0

learning_rate: 7.0e-5
warmup_steps: 0.02
num_train_epochs: 2
