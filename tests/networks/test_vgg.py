import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torchvision.models.vgg import cfgs, make_layers

from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.vgg import VGG16

NAMES = [
    f"conv{s}_{n}"
    for s, depth in enumerate((2, 2, 3, 3, 3), 1)
    for n in range(1, depth + 1)
]
FACES = torch.randint(256, (2, 3, 32, 32), dtype=torch.uint8)
IMAGENET = (FACES / 255 - torch.tensor([0.485, 0.456, 0.406])[:, None, None]) / (
    torch.tensor([0.229, 0.224, 0.225])[:, None, None]
)
VGGFACE = FACES - torch.tensor([129.186279, 104.762383, 93.593964])[:, None, None]


@pytest.fixture(scope="module")
def original():
    """torchvision's layers, with an fc6 for a 1 x 1 map to keep the files small."""
    model = nn.Sequential()
    model.features = make_layers(cfgs["D"])
    model.flatten = nn.Flatten()
    model.classifier = nn.Sequential(nn.Linear(512, 4096), nn.ReLU())
    for parameter in model.parameters():
        if parameter.ndim > 1:
            nn.init.kaiming_normal_(parameter)
    return model


def as_torchvision(model, folder):
    torch.save(model.state_dict(), folder / "vgg16.pth")
    return folder / "vgg16.pth"


def as_timm(model, folder):
    state = {
        k.replace("classifier.0", "pre_logits.fc1"): v
        for k, v in model.state_dict().items()
    }
    state["pre_logits.fc1.weight"] = state["pre_logits.fc1.weight"][..., None, None]
    save_file(state, folder / "model.safetensors")
    return folder / "model.safetensors"


def as_vggface(model, folder):
    keys = [f"{name}.{kind}" for name in [*NAMES, "fc6"] for kind in ("weight", "bias")]
    state = dict(zip(keys, model.state_dict().values(), strict=True))
    state["fc8.bias"] = torch.zeros(2622)
    torch.save(state, folder / "vgg_face_dag.pth", _use_new_zipfile_serialization=False)
    return folder / "vgg_face_dag.pth"


@pytest.mark.parametrize(
    ("save", "inputs", "licence"),
    [
        (as_torchvision, IMAGENET, "BSD"),
        (as_timm, IMAGENET, "BSD"),
        (as_vggface, VGGFACE, "non-commercial"),
    ],
)
def test_each_layout_loads_with_its_own_scaling(
    original, tmp_path, save, inputs, licence
):
    encoder = VGG16(grid=1)
    assert licence in encoder.load_pretrained(TensorFile.read(save(original, tmp_path)))
    expected = original(inputs)
    assert (encoder(FACES) - expected).abs().max() < 1e-4 * expected.max()


def test_a_file_that_lacks_a_layer_is_refused(original, tmp_path):
    state = original.state_dict()
    del state["features.28.bias"]
    torch.save(state, tmp_path / "a.pth")
    with pytest.raises(ValueError, match=r"a\.pth does not fit.*conv5_3\.bias"):
        VGG16(grid=1).load_pretrained(TensorFile.read(tmp_path / "a.pth"))
