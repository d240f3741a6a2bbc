"""`dnnp export`."""

import inspect
import json
import tempfile
from pathlib import Path

from dnn_predict.errors import InputError
from dnn_predict.method.archive import Archive
from dnn_predict.method.replace import to_dense
from dnn_predict.models import stack
from dnn_predict.paths import split_results_dir
from dnn_predict.runner.trained import read_run


def main(words: list[str]) -> None:
    results_dir, others = split_results_dir(words)
    paths = [Path(word).expanduser() for word in others]
    if len(paths) != 2:
        raise InputError("dnnp export takes a run's folder or id, a new folder to write, and maybe results_dir=DIR")
    run, target = paths
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise InputError(f"{target} exists; name a new or empty folder")
    network, header = read_run(run if run.exists() else results_dir / "runs" / run)
    files = {
        "model.py": inspect.getsource(stack).encode(),
        stack.LAYERS_FILE: json.dumps(
            {"inputs": header["inputs"], "classes": header.get("class_names"), "layers": header["stack"]}, indent=1
        ).encode(),
        stack.WEIGHTS_FILE: Archive(to_dense(network).state_dict(), {}).serialise(),
    }
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target) as partial:  # a full disk leaves the folder empty, not half written
        for name, content in files.items():
            Path(partial, name).write_bytes(content)
        for name in files:
            Path(partial, name).replace(target / name)
    print(f"wrote {', '.join(files)} in {target}; there, `import model; network = model.load()`")
