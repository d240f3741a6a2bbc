# Your own arrays: data=npz data.path=FILE. See docs/own-data.md.
name: npz
