# SE-Emp, at locations that explain the most of the inputs.
name: se_pivoted
kind: se_pivoted
off_grid: emp_pivoted
