# accelerate launch -m hf_mrc train unet-cmrc [--vectors chinese-vectors.txt]
# U-Net on Chinese, by character and with no contextual vectors. Every question has an answer, so it has no verifier.
extends: unet-squad2
dataset: cmrc2018
frozen_encoder: null
spacy_model: null
unanswerable_share: null
vectors: google-bert/bert-base-chinese
embedding_size: 200
verifier_weight: 0
plausible_pointer: false
max_seq_len: 1050
max_answer_len: 60
num_train_epochs: 10
