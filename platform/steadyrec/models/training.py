"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from steadyrec.errors import InputError, SteadyrecError
from steadyrec.models.components import Context
from steadyrec.models.devices import keep_freed_memory
from steadyrec.models.network import Network
from steadyrec.models.recipe import Trained
from steadyrec.ops.adam import Adam
from steadyrec.ops.sampling import TripleSampler

# Every step propagates the whole graph, so a fixed number of steps keeps an epoch linear in the data.
_STEPS_PER_EPOCH = 30
_SMALLEST_BATCH = 256

Point = dict[str, float]  # of a learning curve: epoch, seconds, loss and the validation score


class DivergedError(SteadyrecError):
    """The loss or the weights are no longer finite."""


@dataclass
class Course:
    """How a training run went."""

    best_epoch: int = 0
    curve: list[Point] = field(default_factory=list)
    epoch_seconds: list[float] = field(default_factory=list)
    out_of_time: bool = False


class Trainer:
    def __init__(self, context: Context, method: Trained) -> None:
        self.settings = settings = method.training
        self.sampler = TripleSampler(context.train.matrix, context.generator, context.device)
        if not len(self.sampler):
            raise InputError("Every user has every item, so there is no ranking to learn.")
        keep_freed_memory()
        self.network = Network(context, method)
        self.batch_size = settings.batch_size or max(math.ceil(len(self.sampler) / _STEPS_PER_EPOCH), _SMALLEST_BATCH)
        self.optimiser = Adam(self.network.parameters(), settings.learning_rate, settings.weight_decay)

    def run_epoch(self, epoch: int) -> float:
        """Visit each edge once, and return the mean loss."""
        self.network.start_epoch(epoch)
        losses = []
        for batch in self.sampler.epoch(self.batch_size):
            loss = self.network(batch)
            self.optimiser.descend(loss)
            losses.append(loss.detach())
        mean = float(torch.stack(losses).mean())
        if not math.isfinite(mean + float(self.network.backbone.table.detach().sum())):
            raise DivergedError(f"Training diverged in epoch {epoch}. Lower learning_rate.")
        return mean

    def train(
        self,
        validate: Callable[[], float],
        objective: str,
        on_check: Callable[[Point], bool | None] | None = None,
        deadline: float = math.inf,
    ) -> Course:
        """Train until validation stops improving, `on_check` returns True or time is up. Keep the best weights."""
        settings, course = self.settings, Course()
        best_score, best_weights, started = -math.inf, {}, time.perf_counter()
        for epoch in range(1, settings.epochs + 1):
            epoch_started = time.perf_counter()
            loss = self.run_epoch(epoch)
            course.epoch_seconds.append(time.perf_counter() - epoch_started)
            course.out_of_time = epoch < settings.epochs and time.time() + course.epoch_seconds[-1] > deadline
            if epoch % settings.check_every and epoch < settings.epochs and not course.out_of_time:
                continue
            score = validate()
            if score > best_score:
                best_score, course.best_epoch = score, epoch
                best_weights = {name: weights.clone() for name, weights in self.network.state_dict().items()}
            point = {"epoch": epoch, "seconds": time.perf_counter() - started, "loss": loss, objective: score}
            course.curve.append(point)
            stalled = epoch - course.best_epoch >= settings.patience * settings.check_every
            if (on_check and on_check(point)) or stalled or course.out_of_time:
                break
        self.network.load_state_dict(best_weights)
        return course
