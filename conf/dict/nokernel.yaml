# The ordinary network.
name: nokernel
kind: dense
