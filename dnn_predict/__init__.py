"""Predicting Parameters in Deep Learning: write a layer's weights as W = UV, fix U, learn only V."""

from dnn_predict.errors import InputError
lazy from dnn_predict.method.compressing import compress
lazy from dnn_predict.method.converting import convert
lazy from dnn_predict.method.dictionaries.space import WeightSpace
lazy from dnn_predict.method.replace import to_dense
lazy from dnn_predict.method.reporting import report
lazy from dnn_predict.method.saving import load, save
lazy from dnn_predict.runner.trained import load_run

__version__ = "0.3.0"
__all__ = ["InputError", "WeightSpace", "compress", "convert", "load", "load_run", "report", "save", "to_dense"]
