# A control: the weight sharing of HashedNets, at the learned count that frac would give.
name: hashed
kind: hashed
