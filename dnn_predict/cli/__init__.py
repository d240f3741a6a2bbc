"""The `dnnp` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import gc
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path

from dnn_predict import __version__
from dnn_predict.errors import DnnpError
from dnn_predict.paths import options_of, using_config_dir

RUN_HELP = """\
examples:
  dnnp run experiment=mnist_mlp dict=se_kernel frac=0.1
  dnnp run -m experiment=mnist_mlp dict=se_kernel,rand_con frac=0.05,0.1,0.5 seed=0,1,2

groups:
{groups}

common keys (--show prints them all):
  frac=0.1           share of a layer's weights that is learned; or one for each layer, 'frac=[0.1,0.2]'
  columns=10         dictionaries in each layer; or a list
  seed=0
  split=validate     tune: leave the test set unread; final: train on the validation data too
  train.epochs=12    likewise train.lr, train.batch_size, model.hidden, data.limit, ...
  device=auto        CUDA, else the CPU; or a torch device
  data_dir=DIR       default: $DNNP_DATA, else your cache folder
  results_dir=DIR    default: results
  force=true         run a finished run again
  tensorboard=true   write live curves; see them with `tensorboard --logdir results/runs`
"""
PREDICT_WORDS = "a run's folder or id, then images, folders, tables, archives or recordings"
PREDICT_HELP = """\
keys:
  results_dir=DIR            where to look for the id; default: results
  fold=1                     one of RICA's SVMs, instead of their average
  train.precision=float32    default: as the run scored its test set
  model._target_=my.Net ...  for a run of your own module, the words that named it
"""
# Any other command is the `main` of the module with its name.
ENTRIES = {"run": "train:main", **{name: f"drawing:{name}" for name in ("figures", "report", "publish")}}
CONFIG_HELP = "your own experiment/, model/, train/, dict/, data/ and sweep/ files, beside ours"
FIGURE_WORDS = "figures ({figures}; default: all), then key=value overrides of their sweeps"


def _options(group: str) -> str:
    return ", ".join(options_of(group))


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    about = "Predicting Parameters in Deep Learning (Denil et al., 2013): write W = UV, fix U, learn only V."
    main = argparse.ArgumentParser("dnnp", description=about, epilog="`dnnp COMMAND --help` tells more.")
    main.add_argument("--version", action="version", version=f"dnn-predict {__version__}")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str, words: str, epilog: str | None = None) -> argparse.ArgumentParser:
        layout = argparse.RawDescriptionHelpFormatter
        parser = commands.add_parser(name, help=summary, description=summary, epilog=epilog, formatter_class=layout)
        parser.add_argument("words", nargs="*", metavar="ARG", help=words.format(figures=_options("sweep")))
        parser.add_argument("--config-dir", "-cd", type=Path, metavar="DIR", help=CONFIG_HELP)
        return parser

    groups = "\n".join(f"  {group + '=':12}{_options(group)}" for group in ("experiment", "dict", "data", "train"))
    run = add("run", "train one model, or a sweep of them", "key=value overrides", RUN_HELP.format(groups=groups))
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    run.add_argument("--show", action="store_true", help="print the settings, and train nothing")
    reproduce = add("reproduce", "run the sweeps behind the figures, and draw them", FIGURE_WORDS)
    reproduce.add_argument("--dry-run", action="store_true", help="list the runs left, and estimate their time")
    results = add("results", "print the table of finished runs", "results_dir=DIR")
    results.add_argument("--csv", action="store_true", help="every column, with error rates as fractions")
    results.add_argument("--mean", action="store_true", help="average the runs that differ in seed alone")
    results.add_argument("--best", action="store_true", help="each dictionary and frac's best setting on validation")
    results.add_argument("--ensemble", action="store_true", help="add the error of the seeds' averaged predictions")
    results.add_argument("--published", action="store_true", help="the published runs instead of your own")
    add("figures", "draw the figures from your runs and the published ones", FIGURE_WORDS)
    report = add("report", "judge each of the paper's claims, and write a page with the figures", FIGURE_WORDS)
    report.add_argument("--published", action="store_true", help="judge the published runs, even if you have your own")
    add("publish", "copy the figures' records, pictures and report to results/published", FIGURE_WORDS)
    add("predict", "print a run's predictions as CSV", PREDICT_WORDS, PREDICT_HELP)
    add("export", "write a run's model for use without this package", "a run's folder or id, then a new folder")
    return main, commands.choices


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    parser, commands = _parsers()
    command = parser.parse_args(argv[:1]).command
    arguments = vars(commands[command].parse_intermixed_args(argv[1:]))  # flags may stand between overrides
    logging.getLogger("dnn_predict").addHandler(logging.lastResort)  # type: ignore[arg-type]  # warnings to stderr
    try:
        with using_config_dir(arguments.pop("config_dir")):
            pkgutil.resolve_name("dnn_predict.cli." + ENTRIES.get(command, f"{command}:main"))(**arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `dnnp results | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (DnnpError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\ninterrupted; the same command goes on from the last finished epoch", file=sys.stderr)
        return 130
    return 0


def program() -> int:
    """`main`, in a process of its own."""
    # torch reads this as it loads. Without huge pages, page faults take a quarter of a convnet's step.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # torch's import makes millions of lasting objects; scanning them as they come, and again at exit, takes a second.
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # titles may hold any letter
    status = main()
    if "triton" not in sys.modules:  # it would report its uncollected objects as leaks
        gc.freeze()
    return status
