# Your own nn.Module: model=module model._target_=my_nets.Net +model.width=32. See docs/extending.md.
_target_: null
