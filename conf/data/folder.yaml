# A folder of images for each class, optionally under train/, val/ and test/: data=folder data.path=DIR.
name: folder
