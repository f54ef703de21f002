"""``training.csv``, which is written after each epoch, and TensorBoard's files."""

from importlib.util import find_spec

import pandas as pd

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.results.folder import RunFolder
from bob_fas_cmfl.training.loop import Losses
from bob_fas_cmfl.util.files import write_for_spreadsheets


class TrainingLog:
    """Is called with all losses so far, on whichever machine trains."""

    def __init__(self, folder: RunFolder, tensorboard: bool) -> None:
        if tensorboard and not find_spec("tensorboard"):
            raise PadError(
                "--tensorboard needs the package tensorboard. Install it with: pip "
                "install tensorboard"
            )
        self.folder = RunFolder(folder.path.absolute())
        self.tensorboard = tensorboard
        self.logged = 0

    def __call__(self, losses: Losses) -> None:
        """Write the table, and give TensorBoard the epochs that it lacks."""
        table = pd.DataFrame({"epoch": range(1, len(losses["loss"]) + 1), **losses})
        write_for_spreadsheets(self.folder.training, table, self.folder.receipt)
        if self.tensorboard and self.logged < len(table):
            from torch.utils.tensorboard import SummaryWriter

            place = self.folder.path / "tensorboard"
            # This hides the same and later epochs of any earlier run in this folder.
            with SummaryWriter(str(place), purge_step=self.logged + 1) as writer:
                for name, values in losses.items():
                    for epoch, value in enumerate(
                        values[self.logged :], self.logged + 1
                    ):
                        writer.add_scalar(name, value, epoch)
        self.logged = len(table)
