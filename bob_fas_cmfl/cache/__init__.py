"""Crops, features, models and scores that are kept between runs."""
