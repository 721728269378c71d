# accelerate launch -m hf_mrc train aoa-cnn --train_file cnn/questions/training --eval_file cnn/questions/validation
# The same on CNN or Daily Mail, which have no public download. Entity markers are shuffled in every example.
extends: aoa-cbt
dataset: null
vocab_size: 120000
num_train_epochs: 2
