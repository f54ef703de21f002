"""The settings of ``ready-small``, which take half an hour on one core."""

pipeline.set_params(  # noqa: F821  (The config before this one defines it.)
    cropper__size=128,
    classifier__teacher=None,
    classifier__epochs=3,
    classifier__batch_size=48,
    classifier__learning_rate=5e-4,
)
