name: timit
validation: 0.05  # 23 of the 462 training speakers
