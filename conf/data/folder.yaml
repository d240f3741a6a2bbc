# A folder of images for each class, optionally under train/ and test/: data=folder data.path=DIR.
name: folder
