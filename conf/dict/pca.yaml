# The inputs' leading principal components, in every layer.
name: pca
kind: pca
