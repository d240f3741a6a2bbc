"""One module for each subcommand of `dnnp`."""
