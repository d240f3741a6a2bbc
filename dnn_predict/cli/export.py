"""`dnnp export`."""

import json
import tempfile
from pathlib import Path

from dnn_predict.cli.words import split_fold, split_results_dir
from dnn_predict.errors import InputError
from dnn_predict.method.archive import Archive
from dnn_predict.method.replace import to_dense
from dnn_predict.models import stack
from dnn_predict.models.catalogue import source_for
from dnn_predict.runner.trained import find_run, read_run


def main(words: list[str]) -> None:
    results_dir, others = split_results_dir(words)
    fold, names = split_fold(others)
    if len(names) != 2:
        raise InputError("dnnp export takes a run's folder or id, a new folder to write, and maybe results_dir=DIR")
    target = Path(names[1]).expanduser()
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise InputError(f"{target} exists; name a new or empty folder")
    run = read_run(find_run(names[0], results_dir), fold=fold)
    keys = {"inputs": "inputs", "classes": "class_names", "preparation": "preparation", "layers": "stack"}
    files = {
        "model.py": source_for(run.header["stack"]).encode(),
        stack.LAYERS_FILE: json.dumps({name: run.header[key] for name, key in keys.items()}, indent=1).encode(),
        stack.WEIGHTS_FILE: Archive(to_dense(run.network).state_dict(), {}).serialise(),
    }
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target) as partial:  # a full disk leaves the folder empty, not half written
        for name, content in files.items():
            Path(partial, name).write_bytes(content)
        for name in files:
            Path(partial, name).replace(target / name)
    print(f"wrote {', '.join(files)} in {target}; there, `import model; network = model.load()`")
