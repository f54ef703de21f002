"""The baseline: both methods written the straight way, as their authors' code works.

Only Hyp-OC's last layer and CMFL's loss, which cost next to nothing, are the package's.
The networks have the authors' names for their weights, so the package can load them.
"""

from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from torch import nn
from torch.distributions import MultivariateNormal
from torch.nn.functional import cross_entropy, dropout, max_pool2d
from torchvision.models import densenet161

from bob_fas_cmfl.networks.hyperbolic import clip_features
from bob_fas_cmfl.networks.multi_stream import cross_modal_focal_loss
from bob_fas_cmfl.networks.poincare import PoincareClassifier
from bob_fas_cmfl.networks.pseudo_negatives import dense_layers, pairwise_confusion


def whole_frame_mtcnn():
    """Return facenet-pytorch's detector, whose own weight files are trusted."""
    from facenet_pytorch import MTCNN

    with patch("torch.load", partial(torch.load, weights_only=False)):
        return MTCNN()


class Cropper:
    """Bob's video reader, MTCNN on each whole frame, and Bob's cropper."""

    def __init__(self):
        from bob.bio.face.preprocessor import FaceEyesNorm

        self.detector = whole_frame_mtcnn()
        self.align = FaceEyesNorm({"reye": (56, 55.5), "leye": (56, 168)}, (224, 224))

    def __call__(self, video, count, depth_file=None):
        """Yield each chosen frame's eyes and crop, or two ``None``."""
        from bob.bio.video import VideoAsArray

        frames = VideoAsArray(str(video), "spread", count)
        depths = np.load(depth_file, mmap_mode="r") if depth_file else None
        for index, frame in zip(frames.indices, frames[:, :, :, :], strict=True):
            boxes, _, points = self.detector.detect(frame.transpose(1, 2, 0), True)
            if boxes is None:
                yield None, None
                continue
            eyes = {
                "reye": tuple(points[0][0][::-1]),
                "leye": tuple(points[0][1][::-1]),
            }
            planes = [self.align.transform(frame, eyes)]
            if depth_file:
                scaled = scale_depth(depths[index].astype(float), boxes[0])
                planes.append(self.align.transform(scaled, eyes)[None])
            yield eyes, np.concatenate(planes).astype(np.uint8)


def scale_depth(depth, box):
    left, top, right, bottom = np.maximum(box, 0).astype(int)
    face = depth[top:bottom, left:right]
    median = np.median(face[face > 1])
    reach = 3 * np.median(np.abs(face[face > 1] - median))
    return (255 * (depth - median + reach) / (2 * reach)).clip(0, 255).astype(np.uint8)


def as_input(faces, device):
    return torch.from_numpy(np.ascontiguousarray(faces)).to(device).float() / 255


class CMFL(nn.Module):
    def __init__(self):
        super().__init__()
        self.enc_rgb = nn.Sequential(*densenet161().features[:8])
        self.enc_d = nn.Sequential(*densenet161().features[:8])
        self.enc_d[0] = nn.Conv2d(1, 96, 7, stride=2, padding=3, bias=False)
        self.linear_rgb, self.linear_d = nn.Linear(384, 1), nn.Linear(384, 1)
        self.linear = nn.Linear(768, 1)

    def forward(self, faces):
        colour = self.enc_rgb(faces[:, :3]).mean(dim=(2, 3)).sigmoid()
        depth = self.enc_d(faces[:, 3:]).mean(dim=(2, 3)).sigmoid()
        joint = self.linear(torch.cat([colour, depth], dim=1))
        return torch.cat([joint, self.linear_rgb(colour), self.linear_d(depth)], dim=1)

    def fit(self, faces, labels, epochs, batch_size, device):
        optimiser = torch.optim.Adam(self.train().parameters(), 1e-4, weight_decay=1e-6)
        for _ in range(epochs):
            losses = []
            for rows in torch.randperm(len(faces)).split(batch_size):
                batch = [faces[i][..., :: np.random.choice([-1, 1])] for i in rows]
                truth = torch.as_tensor(labels)[rows].to(device)
                logits = self(as_input(batch, device))
                loss = cross_modal_focal_loss(logits, truth, average_branches=True)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                losses.append(loss.item())
        return np.mean(losses)

    @torch.no_grad()
    def score(self, faces, device):
        self.eval()
        return np.array([self(as_input([face], device))[0, 0].item() for face in faces])

    def checkpoint(self):
        return {"state_dict": self.state_dict()}


class VGGFace(nn.ModuleDict):
    def __init__(self):
        super().__init__()
        planes = 3
        for stage, maps in enumerate((64, 128, 256, 512, 512), 1):
            for number in range(1, 3 + (stage > 2)):
                self[f"conv{stage}_{number}"] = nn.Conv2d(planes, maps, 3, padding=1)
                planes = maps
        self["fc6"], self["fc7"] = nn.Linear(25088, 4096), nn.Linear(4096, 4096)
        self["fc8"] = nn.Linear(4096, 2622)
        for name, layer in self.items():
            nn.init.kaiming_normal_(layer.weight)
            layer.requires_grad_(name.startswith(("conv5", "fc")))

    def forward(self, faces):
        maps = faces - 0.5
        for name in (name for name in self if name.startswith("conv")):
            maps = self[name](maps).relu()
            if name in ("conv1_2", "conv2_2") or name.endswith("_3"):
                maps = max_pool2d(maps, 2)
        features = self["fc6"](maps.flatten(1)).relu()
        hidden = self["fc7"](dropout(features, training=self.training)).relu()
        return features, self["fc8"](dropout(hidden, training=self.training))


class HypOC(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = VGGFace()
        self.model = dense_layers([4096, 8192, 1000, 512, 128])
        for position in range(0, len(self.model), 2):
            shape = self.model[position].weight.shape
            self.model[position] = nn.Linear(shape[1], shape[0])
        self.last = PoincareClassifier(128, 0.1)

    def classify(self, features):
        points = self.last.project(clip_features(self.model(features), 2))
        return points, self.last(points)

    def fit(self, faces, labels, epochs, batch_size, device):
        faces, ball = faces[np.asarray(labels) == 1, :3], self.last.ball
        trained = [p for p in self.train().parameters() if p.requires_grad]
        optimiser = torch.optim.Adam(trained, 1e-6, weight_decay=1e-6)
        for _ in range(epochs):
            previous, losses = torch.zeros(4096, device=device), []
            for rows in torch.randperm(len(faces)).split(batch_size):
                real, _ = self.encoder(as_input(faces[rows.tolist()], device))
                present = real.mean(dim=0).detach()
                mean, previous = 0.8 * previous + 0.2 * present, present
                sampler = MultivariateNormal(mean, torch.eye(4096).to(device))
                noise = sampler.sample((len(real),))
                points, logits = self.classify(torch.cat([real, noise]))
                scale = ball.gradient_scale(points.detach())
                points.register_hook(lambda gradient, scale=scale: gradient * scale)
                classes = torch.arange(2, device=device).repeat_interleave(len(real))
                confusion = pairwise_confusion(
                    points[: len(real)], ball.arctan_distance
                )
                loss = cross_entropy(logits, classes) + confusion
                optimiser.zero_grad()
                loss.backward()
                head = [*self.model.parameters(), *self.last.parameters()]
                nn.utils.clip_grad_norm_(head, 3)
                optimiser.step()
                losses.append(loss.item())
        return np.mean(losses)

    @torch.no_grad()
    def score(self, faces, device):
        self.eval()
        scores = []
        for start in range(0, len(faces), 32):
            features, _ = self.encoder(as_input(faces[start : start + 32, :3], device))
            _, logits = self.classify(features)
            scores += (logits[:, 0] - logits[:, 1]).tolist()
        return np.array(scores)

    def checkpoint(self):
        head = {f"model.{name}": t for name, t in self.model.state_dict().items()}
        head["topoincare.xp"] = self.last.base.data
        head["last_layer.a_vals"] = self.last.normals.data
        head["last_layer.p_vals"] = self.last.offsets.data
        encoder = self.encoder.state_dict()
        return {"encoder_state_dict": encoder, "classifier_state_dict": head}


METHODS = {"cmfl": CMFL, "hyp-oc": HypOC}
