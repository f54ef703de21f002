"""Writing RealSense recordings without a camera."""

import time

import numpy as np
import pytest

FOCAL_LENGTH, BASELINE = 150, 0.02


def write_recording(path, colours, depths):
    """Record a RealSense camera that exists in software."""
    rs = pytest.importorskip("pyrealsense2")
    device, sensors, (height, width) = rs.software_device(), [], depths[0].shape
    kinds = [(rs.stream.depth, rs.format.z16, 2), (rs.stream.color, rs.format.rgb8, 3)]
    for number, (kind, layout, size) in enumerate(kinds):
        lens, stream = rs.intrinsics(), rs.video_stream()
        lens.width, lens.height, lens.ppx, lens.ppy = (
            width,
            height,
            width / 2,
            height / 2,
        )
        lens.fx = lens.fy = FOCAL_LENGTH
        stream.type, stream.fmt, stream.bpp, stream.uid = kind, layout, size, number
        stream.width, stream.height, stream.fps, stream.intrinsics = (
            width,
            height,
            30,
            lens,
        )
        sensor = device.add_sensor(kind.name)
        sensors.append((sensor, sensor.add_video_stream(stream, True), size))
    sensors[0][0].add_read_only_option(rs.option.depth_units, 0.001)
    move = rs.extrinsics()
    move.rotation, move.translation = np.eye(3).ravel().tolist(), [BASELINE, 0, 0]
    sensors[0][1].register_extrinsics_to(sensors[1][1], move)
    recorder, queue = rs.recorder(str(path), device), rs.frame_queue(9)
    for sensor, profile, _ in sensors:
        sensor.open(profile)
        sensor.start(queue)
    for number, pair in enumerate(zip(depths, colours, strict=True)):
        for (sensor, profile, size), pixels in zip(sensors, pair, strict=True):
            frame = rs.software_video_frame()
            frame.pixels, frame.bpp, frame.stride = pixels, size, width * size
            frame.timestamp, frame.frame_number = number * 1000 / 30, number + 1
            frame.domain, frame.depth_units = rs.timestamp_domain.hardware_clock, 0.001
            frame.profile = profile.as_video_stream_profile()
            sensor.on_video_frame(frame)
            queue.wait_for_frame()
        time.sleep(0.01)
    for sensor, _, _ in sensors:
        sensor.stop()
        sensor.close()
    del recorder
    return path
