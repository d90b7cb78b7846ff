"""MLflow's format for a model that it serves: the signature, the code and the requirements."""

import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import requires, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from packaging.requirements import Requirement
from packaging.version import Version

from survnets.errors import SurvnetsError

DESCRIPTION_FILE = "MLmodel"
_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Signature:
    """What a served model takes and gives.

    Attributes:
        inputs: The columns of a request. MLflow drops any others.
        verbatim: Those that must stay text although they look like numbers, as ``007`` does.
        outputs: The type of each column of an answer.
        params: For each of MLflow's params, whether its list holds floats or strings.
    """

    inputs: list[str]
    verbatim: list[str]
    outputs: pd.Series
    params: Mapping[str, type]

    def for_mlflow(self) -> Any:
        """The same as a ``ModelSignature``."""
        from mlflow.models import ModelSignature
        from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
        from mlflow.types.schema import AnyType

        # With types, MLflow would refuse what the gate reads: an integer for a float, or "n/a".
        inputs = [
            ColSpec("string" if name in self.verbatim else AnyType(), name, required=False)
            for name in self.inputs
        ]
        outputs = [
            ColSpec({"f": "double", "i": "long"}.get(dtype.kind, "string"), name, required=False)
            for name, dtype in self.outputs.items()
        ]
        params = [
            ParamSpec(name, "double" if kind is float else "string", default=[], shape=(-1,))
            for name, kind in self.params.items()
        ]
        return ModelSignature(Schema(inputs), Schema(outputs), ParamSchema(params))


def save_pyfunc(folder: Path, data: Path, loader_module: str, signature: Signature) -> None:
    """Write a model that ``loader_module`` makes of the folder ``data``, with survnets' source.

    survnets is in no package index, so a requirement of that name would fetch something else.
    """
    import mlflow.pyfunc

    with TemporaryDirectory() as scratch, warnings.catch_warnings():
        # MLflow asks for an example, which would be a patient's row.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        code = Path(scratch, _PACKAGE.name)
        shutil.copytree(_PACKAGE, code, ignore=shutil.ignore_patterns("__pycache__", "configs"))
        mlflow.pyfunc.save_model(
            folder,
            loader_module=loader_module,
            data_path=str(data),
            code_paths=[str(code)],
            signature=signature.for_mlflow(),
            pip_requirements=_pinned_dependencies(),
            uv_project_path=scratch,  # or it copies the project files of the working folder
        )


def _pinned_dependencies() -> list[str]:
    """At their installed versions, less a label such as ``+cpu``, which PyPI does not have."""
    declared = map(Requirement, requires("survnets") or ())
    names = [needed.name for needed in declared if not needed.marker or needed.marker.evaluate()]
    return [f"{name}=={Version(version(name)).public}" for name in names]


@contextmanager
def as_bad_request() -> Iterator[None]:
    """Give a refusal the status 400. MLflow's server hides the message of any other exception."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except SurvnetsError as error:
        raise MlflowException.invalid_parameter_value(str(error)) from error
