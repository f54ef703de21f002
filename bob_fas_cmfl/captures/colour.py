"""Converting HDR and wide-gamut pictures to the sRGB that methods are trained on."""

import io
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageCms

# Videos and HEIF photos name their transfer function and primaries by the numbers of
# ITU-T H.273. The primaries here are the (x, y) of red, green and blue.
_PQ, _HLG = 16, 18
_BT709 = ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06))
_WIDE_PRIMARIES = {
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),  # BT.2020
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),  # Display P3
}
_D65 = (0.3127, 0.3290)
# ITU-R BT.2408 puts the white of an ordinary picture at this luminance, in cd/m².
_REFERENCE_WHITE = 203
# Above this share of that white, highlights are compressed rather than clipped.
_KNEE = 0.75
# Linear light is looked up in this many steps for each reference white.
_STEPS = 2**14
_BAND_ROWS = 8


def needs_conversion(transfer: int, primaries: int) -> bool:
    """Say whether such a picture's values differ visibly from sRGB."""
    return transfer in (_PQ, _HLG) or primaries in _WIDE_PRIMARIES


def to_srgb(signal: np.ndarray, transfer: int, primaries: int) -> np.ndarray:
    """Convert H x W x 3 R, G, B values that span 16 bits to 8-bit sRGB."""
    to_light, from_light = _tables(transfer)
    source = _to_xyz(_WIDE_PRIMARIES.get(primaries, _BT709))
    matrix = np.linalg.solve(_to_xyz(_BT709), source) * _STEPS
    shown = np.empty(signal.shape, np.uint8)
    for top in range(0, len(signal), _BAND_ROWS):  # A band fits the processor's cache.
        band = slice(top, top + _BAND_ROWS)
        # Clipping changes no index here, but is faster than checking them.
        light = cv2.transform(to_light.take(signal[band], mode="clip"), matrix)
        from_light.take(light.astype(np.int32), mode="clip", out=shown[band])
    return shown


def profile_to_srgb(image: Image.Image, icc_profile: bytes | None) -> Image.Image:
    """Return an RGB image, converted from the colours that its profile describes."""
    if image.mode not in ("RGB", "CMYK"):
        with_alpha = image.convert("RGBA") if "transparency" in image.info else image
        image = with_alpha.convert("RGB")
    if icc_profile and (transform := _transform(icc_profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _transform(icc_profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(icc_profile))
        if "srgb" in ImageCms.getProfileDescription(profile).lower():
            return None
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(profile, srgb, mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None  # Viewers ignore a profile that is damaged or for other channels.


def _to_xyz(primaries: tuple[tuple[float, float], ...]) -> np.ndarray:
    *columns, white = ([x / y, 1, (1 - x - y) / y] for x, y in (*primaries, _D65))
    unscaled = np.transpose(columns)
    return unscaled * np.linalg.solve(unscaled, white)


@cache
def _tables(transfer: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the linear light of each 16-bit value, and the sRGB of each light step."""
    light = np.arange(5 * _STEPS) / _STEPS
    if transfer in (_PQ, _HLG):
        excess = (light - _KNEE).clip(0) / (1 - _KNEE)
        light = np.minimum(light, _KNEE) + (1 - _KNEE) * excess / (1 + excess)
    srgb = np.where(
        light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055
    )
    return (
        _linear_light(np.linspace(0, 1, 2**16), transfer).astype(np.float32),
        (255 * srgb.clip(0, 1)).round().astype(np.uint8),
    )


def _linear_light(signal: np.ndarray, transfer: int) -> np.ndarray:
    """Apply the EOTF of ITU-R BT.2100, or else that of sRGB. White becomes 1."""
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        ratio = (root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)
        return 10_000 * ratio ** (1 / 0.1593017578125) / _REFERENCE_WHITE
    if transfer == _HLG:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, upper)
        # This is the gamma of a 1,000 cd/m² display, for each channel as in FFmpeg.
        return 1000 * scene**1.2 / _REFERENCE_WHITE
    return np.where(signal < 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
