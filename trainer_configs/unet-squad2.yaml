# accelerate launch -m hf_mrc train unet-squad2 [--vectors glove.6B.100d.txt]
# U-Net with its paper's settings. A frozen BERT stands in for ELMo, and gives the word vectors unless you name a file.
# It needs the extra `spacy`, and `python -m spacy download en_core_web_sm`.
family: unet
dataset: squad2
frozen_encoder: google-bert/bert-base-cased
spacy_model: en_core_web_sm
unanswerable_share: 0.5

per_device_train_batch_size: 32
learning_rate: 2.0e-3
max_grad_norm: 10
num_train_epochs: 20
logging_steps: 500
save_strategy: epoch
