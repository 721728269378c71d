# accelerate launch -m hf_mrc train synnet-squad [--vectors glove.840B.300d.txt]
# SynNet's tagger and generator at their authors' sizes. Named entities count as answers too, so it needs the extra
# `spacy`, and `python -m spacy download en_core_web_sm`.
family: synnet
dataset: squad
vectors: google-bert/bert-base-uncased
spacy_model: en_core_web_sm

per_device_train_batch_size: 24
learning_rate: 1.0e-3
max_grad_norm: 5
num_train_epochs: 10
logging_steps: 500
save_strategy: epoch
