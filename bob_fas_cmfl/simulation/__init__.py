"""Simulated attacks, cameras and sensors, made from bona fide pictures."""
