# An archive of x_train, y_train, x_test, y_test and optionally folds: data=npz data.path=FILE.
name: npz
