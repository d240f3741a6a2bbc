name: timit_sample
validation: 0.17  # 2 of the 12 training speakers
