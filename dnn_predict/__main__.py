import sys

from dnn_predict.cli import program

sys.exit(program())
