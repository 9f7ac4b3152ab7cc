"""The layout that `docs/architecture.md` describes."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "python" / "leansvm"
#: Each folder of the crate may use only those before it.
LAYERS = ["runtime", "linalg", "data", "kernel", "predictor", "solve", "fit", "io", "python"]


def test_rust_folders_import_only_downwards():
    assert sorted(path.name for path in (ROOT / "src").iterdir() if path.is_dir()) == sorted(LAYERS)
    for path in (ROOT / "src").glob("*/**/*.rs"):
        layer = path.relative_to(ROOT / "src").parts[0]
        code = re.sub(r"//.*", "", path.read_text(encoding="utf-8").split("#[cfg(test)]\nmod tests {")[0])
        # The binding and the tests may also use the names that the crate exports.
        if layer != "python" and "tests" not in (path.stem, path.parent.name):
            assert set(re.findall(r"\bcrate::(\w+|\{)", code)) <= set(LAYERS[: LAYERS.index(layer) + 1]), path


def modules():
    """Each Python module's name, as a tuple, with its file."""
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        yield parts[:-1] if parts[-1] == "__init__" else parts, path


def imports(path):
    """The dotted name of all that a file imports, at any depth."""
    package = path.relative_to(PACKAGE.parent).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            yield from ((*start, *(node.module or "").split(), alias.name) for alias in node.names)


def dotted(name):
    return tuple(".".join(name).split("."))


def test_python_modules_and_packages_have_no_import_cycle():
    known = dict(modules()) | {("leansvm", "_core"): None}
    graph = {}
    for name, path in modules():
        ours = [name for name in map(dotted, imports(path)) if name[0] == "leansvm"]
        graph[name] = {next(used[:k] for k in range(len(used), 0, -1) if used[:k] in known) for used in ours}
    packages = {}
    for name, used in graph.items():
        packages.setdefault(name[:2], set()).update({other[:2] for other in used} - {name[:2]})
    # Sorting raises an error that names the cycle.
    assert len([*TopologicalSorter(graph).static_order()]) == len(known)
    assert [*TopologicalSorter(packages).static_order()]


def test_no_private_name_of_scikit_learn_is_used():
    for _, path in modules():
        theirs = [name for name in map(dotted, imports(path)) if name[0] == "sklearn"]
        assert not [name for name in theirs if any(part.startswith("_") for part in name)], path
        assert not re.search(
            r"\._(get_param_names|transformer_to|validate_|check_feature)", path.read_text("utf-8")
        )


def test_the_commands_that_use_a_model_start_without_scipy():
    code = "import sys, leansvm.cli.export, leansvm.cli.predict; print('scipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
