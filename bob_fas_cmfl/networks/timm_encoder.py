"""Any of timm's models as a backbone. timm is slow to import, so it comes late."""

import sys
from difflib import get_close_matches
from typing import Any

from torch import Tensor

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.networks.base import Encoder, InputScaling, widen
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.weights import WeightSet, on_hub


def _configuration(name: str) -> Any:
    import timm

    try:
        if timm.is_model(name):
            return timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError:  # The architecture exists, but not that tag.
        pass
    known = timm.list_pretrained() if "." in name else timm.list_models()
    closest = get_close_matches(name, known, n=1)
    hint = f" Did you mean {closest[0]!r}?" if closest else ""
    raise PadError(f"Unknown backbone {name!r}.{hint} Give the name of any timm model.")


def _licence(name: str) -> str:
    return f"{name}: {_configuration(name).license or 'see its model card'}"


def timm_weights(name: str) -> dict[str, WeightSet]:
    """Return the weights that timm publishes for a model, or refuse an unknown one."""
    published = _configuration(name)
    if not published.hf_hub_id:
        return {}
    path = published.hf_hub_filename or "model.safetensors"
    filename = f"{published.architecture}.{published.tag}.{path.rpartition('.')[2]}"
    names = ["pretrained", *(["imagenet"] if "in1k" in str(published.tag) else [])]
    return dict.fromkeys(
        names, on_hub(published.hf_hub_id, path, filename, _licence(name))
    )


class TimmEncoder(Encoder):
    """A model's pooled features, with its own input normalisation.

    A channel of one plane is repeated three times.
    """

    def __init__(self, name: str, size: tuple[int, int]) -> None:
        import timm

        super().__init__()
        published = _configuration(name)
        sized: Any = {"img_size": size} if published.fixed_input_size else {}
        model: Any = timm.create_model(name, num_classes=0, **sized)
        self.model = model
        self.width = getattr(model, "head_hidden_size", model.num_features)
        self.scaling = InputScaling.from_unit_range(published.mean, published.std)
        self.licence = _licence(name)

    def trained(self, inputs: Tensor) -> Tensor:
        return widen(self.model(self.scaling(inputs)))

    def freeze_early_layers(self) -> None:
        """Leave the last of timm's coarse stages, and any normalisation after it."""
        from timm.models import group_parameters

        matcher = self.model.group_matcher(coarse=True)
        stages = list(
            group_parameters(self.model, matcher, return_values=True).values()
        )
        last = max(i for i, s in enumerate(stages) if any(p.ndim > 1 for p in s))
        for stage in stages[:last]:
            for parameter in stage:
                parameter.requires_grad_(False)

    def load_pretrained(self, file: TensorFile) -> str:
        # timm's own loader leaves layers random when it drops a classifier, so only
        # its converter is used: that renames keys and resizes position embeddings.
        family = sys.modules[type(self.model).__module__]
        convert = getattr(family, "checkpoint_filter_fn", lambda state, _: state)
        file.fill(self.model, convert(file.state, self.model))
        return self.licence
