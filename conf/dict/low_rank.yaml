# U and V both learned, in one column, and never pre-trained.
name: low_rank
kind: low_rank
