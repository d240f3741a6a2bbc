# Each first unit learns only the gain and bias of an edge detector. The second layer pools those by place and direction.
name: edges
kind: edges
off_grid: pooled_edges
spread: 0.75
reach: 0.15
