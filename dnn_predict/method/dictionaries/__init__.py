"""A weight space in, a dictionary U out."""
