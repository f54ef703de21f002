"""Where the code of a paper's authors departs from their paper."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bob_fas_cmfl.errors import PadError

#: The faces that the authors' checkpoints were trained on.
CHECKPOINT_SIZE = (224, 224)


@dataclass(frozen=True)
class Reference:
    """How to match the authors' code.

    Attributes
    ----------
    method
        The method's name.
    parameters
        The values with which the estimator does what their code does.
    fixed
        Parameters whose defaults their checkpoints need. Under other values, some of
        those files would load cleanly and score wrongly.
    """

    method: str
    parameters: Mapping[str, Any]
    fixed: tuple[str, ...]

    def check(self, estimator: Any, checkpoint: Path) -> None:
        """Refuse parameters that do not fit the authors' checkpoints."""
        for name in self.fixed:
            value, due = getattr(estimator, name), estimator.default(name)
            if (tuple(value) if isinstance(value, list) else value) != due:
                raise PadError(
                    f"{checkpoint} is a trained {self.method} model, which needs "
                    f"{name}={due!r}, not {value!r}. Leave that parameter as it is."
                )
