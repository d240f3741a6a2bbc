# A folder of images for each class, optionally under train/, val/ and test/: data=folder data.path=DIR.
# data.size=224 sets the side of the images.
name: folder
