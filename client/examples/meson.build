example_trainer = executable('train', 'train.c', dependencies: librobocached)
