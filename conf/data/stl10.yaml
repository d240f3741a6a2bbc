name: stl10
