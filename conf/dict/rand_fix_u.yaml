# U is fixed and Gaussian.
name: rand_fix_u
kind: rand_fix_u
