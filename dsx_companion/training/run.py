"""A run: one loop, one save and one resume, for any model and any task."""

import dataclasses
import math
import statistics
import time
from collections.abc import Callable
from functools import cached_property, partial
from itertools import takewhile
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from dsx_companion._torch import pick_device, seeded
from dsx_companion.checkpoints.manifest import RESUME, UNFINISHED
from dsx_companion.checkpoints.saved_model import model_writers
from dsx_companion.checkpoints.store import Store
from dsx_companion.checkpoints.weights import write_tensors
from dsx_companion.display import tell
from dsx_companion.fast.accelerate import accelerate
from dsx_companion.fast.cores import sharing_cores
from dsx_companion.generation.generate import generate
from dsx_companion.language import tr
from dsx_companion.model.any_model import AnyModel
from dsx_companion.text.tokenizer import BaseTokenizer
from dsx_companion.training.optimizers import make_optimizers, rate_scale
from dsx_companion.training.progress import bar, held_interrupts
from dsx_companion.training.state import State
from dsx_companion.training.tasks import Task

MAX_GRADIENT = 0.1
SECONDS_BETWEEN_SAVES = 30
CURVE_POINTS = 10


@dataclasses.dataclass(eq=False, repr=False)
class Run:
    """What `train` returns: a `model`, its `tokenizer`, its `history` and its `loss`.

    `data.train` and `data.held_out` are the two parts of the text, as ids.
    """

    model: Any
    tokenizer: BaseTokenizer
    task: Task
    state: State
    store: Store | None = None
    # Added to the loss, given the step's number and the task's own loss.
    side_loss: Callable[[int, float], Tensor] | None = None

    def __post_init__(self) -> None:
        state, store = self.state, self.store
        self.data, self.history = self.task.data, state.history
        self._reader = AnyModel(accelerate(self.model).to(pick_device(state.device)))
        self._optimizers = make_optimizers(
            self._reader, state.recipe, self.task.is_sampled
        )
        if store:
            tensors = [*self.model.parameters(), *self._tensors().values()]
            store.check_writable(sum(each.nbytes for each in tensors) + 2**21)
        if store and state.steps_done:
            with safe_open(store.checked_file(RESUME), "pt") as file:
                for name, tensor in self._tensors().items():
                    tensor.copy_(file.get_tensor(name))

    def __repr__(self) -> str:
        done, steps = self.state.steps_done, self.state.recipe.steps
        return f"<{type(self).__name__}: step {done} of {steps}>"

    def finish(self, progress: bool = True) -> None:
        """Take the remaining steps, saving now and then, on Ctrl-C and at the end."""
        state, steps, saved_at = self.state, self.state.recipe.steps, time.monotonic()
        label = tr("training loss", "训练损失")  # the held-out loss is often higher
        with (
            held_interrupts() as interrupts,
            sharing_cores(),
            bar(tr("Training", "训练"), steps, progress, state.steps_done) as shown,
        ):
            while state.steps_done < steps:
                recent = self._record(self.step())
                shown.set_postfix_str(f"{label} ~{recent:.2f}", refresh=False)
                shown.update()
                stopping = bool(interrupts) or state.steps_done == steps
                is_due = stopping or time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES
                if self.store and is_due:
                    self._save(self.store)
                    saved_at = time.monotonic()
                if stopping:
                    break
            if interrupts and self.store and progress:
                shown.close()
                tell(_what_is_saved(self.store, state.steps_done, steps))
        self.model.eval().zero_grad()

    def step(self) -> float:
        # Dropout depends only on the seed and the step, as the batch does.
        step, recipe = self.state.steps_done, self.state.recipe
        self.model.train().zero_grad()
        with seeded(self._reader.device, recipe.seed, step + 1), torch.enable_grad():
            loss = self.task.loss(self._reader, step)
            loss.backward()
            if self.side_loss:
                self.side_loss(step, loss.item()).backward()
                # Or Adam would remember the first, large gradients, and barely move
                # for the small ones that undo a side effect later.
                nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT)
        value = _finite(loss.item(), step + 1)
        self.state.steps_done += 1
        for optimizer in self._optimizers.values():
            optimizer.step(rate_scale(step, recipe.steps), step + 1)
        return value

    def _record(self, loss: float) -> float:
        """Add a step to the history, and return the mean of the recent losses."""
        history, step = self.history, self.state.steps_done
        history.recent = [*history.recent[-7:], loss]
        # The last step is always evaluated, so a diverged run never counts as finished.
        if step * CURVE_POINTS % self.state.recipe.steps < CURVE_POINTS:
            held_out = self.task.evaluate(self.model, self.max_scored // 64)
            history.held_out.append(_finite(held_out, step))
            history.train.append(statistics.fmean(history.recent))
            history.steps.append(step)
        return statistics.fmean(history.recent)

    def _tensors(self) -> dict[str, Tensor]:
        """What the resume file holds, by name: the tensors themselves, not copies."""
        return {
            f"{name}.{kind}": tensor
            for name, optimizer in self._optimizers.items()
            for kind, tensor in optimizer.state.items()
        }

    def _save(self, store: Store) -> None:
        run = dataclasses.asdict(self.state) | {"steps": self.state.recipe.steps}
        writers = {RESUME: partial(write_tensors, self._tensors())}
        self._commit(store, run, writers)

    def _commit(self, store: Store, run: dict[str, Any], writers: Any) -> None:
        """Save the whole model. Only the last step replaces a finished model."""
        run["config"] = dataclasses.asdict(self.model.config)
        model = model_writers(self.model, self.tokenizer)
        if run["steps_done"] == run["steps"]:
            return store.commit({"config": run["config"], "run": run}, model | writers)
        writers |= {UNFINISHED + role: write for role, write in model.items()}
        fields = {"config": store.manifest.get("config"), "run": run}
        store.commit(fields, writers, keep=store.files)

    @property
    def max_scored(self) -> int:
        """The most held-out tokens to score, so that scoring stays quick."""
        recipe = self.state.recipe
        tokens = recipe.steps * recipe.batch_tokens // 20
        if not recipe.from_scratch:  # such a model may be large, and slow to score
            return max(tokens, 4096)
        return int(max(250_000, tokens) * min(1, 5000 / self._reader.vocab_size))

    @cached_property
    def loss(self) -> float:
        """The loss on the held-out text, or on `max_scored` tokens spread over it."""
        return self.task.evaluate(self.model, self.max_scored)

    def curves(self) -> dict[str, list[float]]:
        """The two loss curves over `history.steps`, named for `plot_lines`."""
        return {
            tr("training text", "训练集"): self.history.train,
            tr("held-out text", "留出集"): self.history.held_out,
        }

    def sample(
        self,
        prompt: str | None = None,
        max_new_tokens: int = 200,
        temperature: float = 0.8,
        seed: int | None = 0,
    ) -> str:
        """The prompt and its continuation. The default is the text's first words.

        An empty prompt starts a new document, if the model was trained on several.
        """
        stops = self._reader.stop_ids
        if prompt is None or not (prompt or stops):
            first = takewhile(lambda i: i not in stops, self.data.train[:64].tolist())
            prompt = "".join(self.tokenizer.decode(first)[:16].splitlines(True)[:1])
        ids = self.tokenizer.encode(prompt)
        start = [*self.tokenizer.start_ids, *ids]
        [new_ids] = generate(
            self.model, [start], max_new_tokens, temperature, seed=seed
        )
        return self.tokenizer.decode(ids + new_ids)


def _what_is_saved(store: Store, done: int, total: int) -> str:
    news = tr(
        f"Saved step {done} of {total} in {store.out}; --resume goes on.",
        f"第 {done}/{total} 步已存入 {store.out}，可用 --resume 继续。",
    )
    if done < total and store.has_model:
        news += tr(
            " Until it finishes, the earlier model is the one that loads.",
            "训练完成之前，加载到的仍是原来的模型。",
        )
    return news


def _finite(loss: float, step: int) -> float:
    if not math.isfinite(loss):
        raise ValueError(
            f"the loss became {loss} at step {step}, so training stopped and saved "
            "nothing more: try another seed or a lower learning rate"
        )
    return loss
