"""Ray Data's settings for stages that report their own progress."""

import logging

from ray.data import DataContext


def quiet_context() -> DataContext:
    """A context without progress bars. Ray Data's notes then go to Ray's log folder alone."""
    for handler in logging.getLogger("ray.data").handlers:
        if handler.name == "console":
            handler.setLevel(logging.CRITICAL)
    context = DataContext.get_current().copy()
    context.enable_progress_bars = False
    return context
