# A control: the ordinary network, thinned to the learned count that frac would give.
name: narrow
kind: narrow
