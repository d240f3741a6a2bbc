import sys

from dnn_predict.cli import main

sys.exit(main())
