# accelerate launch -m hf_mrc train dual-marco
# The same on MS MARCO, where it ranks each query's ten passages. The query's other passages give the negatives.
extends: dual-squad
dataset: marco-ranking
corpus: marco-ranking
negatives_from: same
num_train_epochs: 3
