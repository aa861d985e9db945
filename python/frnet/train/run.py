"""One run, from its inputs to its model folder."""

import contextlib
import functools
import hashlib
import logging
import math
import signal
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import frnet
from frnet import _native
from frnet.evaluate import Groups
from frnet.reference_model import Config, FRNet
from frnet.train import card, deploy, recordings, survival
from frnet.train.blend import BLENDS, RETREATS, best_blend, blended
from frnet.train.budget import Budget
from frnet.train.checkpoint import Checkpoint
from frnet.train.design import Design, size_of
from frnet.train.examples import Examples, gather
from frnet.train.network import network_of
from frnet.train.record import Reading, Record, Scores
from frnet.train.sources import Sources
from frnet.train.survival import Check
from frnet.train.trainer import Trainer
from frnet.train.workspace import CHECKPOINT

log = logging.getLogger("frnet.train")

# The most that reading and labelling may take, as shares of the minutes.
TRAINING_SWEEPS_SHARE = 0.25
HELD_OUT_SWEEPS_SHARE = 0.03
MOST_HELD_OUT_SWEEPS = 32
SAMPLE_SWEEPS = 8
# A progress line and a checkpoint come at each such share of the run, and at least each minute.
REPORT_SHARE = 0.05
REPORT_SECONDS = 60
SCORING_SHARE = 0.04


class Run:
    """Making one prepares a new run in `work`, or takes up the one that is there."""

    training: Examples
    held_out: Examples

    def __init__(self, options: Namespace, work: Path) -> None:
        self.options = options
        self.work = work
        self.model_file = work / "model.onnx"
        self.checkpoint_file = work / CHECKPOINT
        self.threads = getattr(options, "threads", None)
        self.device = device_of(options.device)
        self.budget = Budget(options.minutes, options.steps)
        self.steps = 0
        self.lost: list[Check] = []
        if self.threads:
            torch.set_num_threads(self.threads)
        torch.set_flush_denormal(True)
        torch.manual_seed(options.seed)
        if self.checkpoint_file.exists():
            self.resume(Checkpoint.load(self.checkpoint_file))
        else:
            self.begin(Design(options))
        if options.init and not options.teacher:
            self.budget.shorten_for_tuning(len(self.training) * self.trainer.steps_per_sweep)

    def begin(self, design: Design) -> None:
        options = self.options
        sweeps_found, leak = self.read_inputs(design)
        origins = {"init": origin_of(design.setup, options)} if design.start else {}
        if isinstance(design.source, frnet.FRNet):
            origins["teacher"] = origin_of(design.source, options)
            design.source.close()
        if design.has_model_labels:
            origins["labels"] = "model-labelled wherever nobody has corrected them"
        sample = self.training.sample(SAMPLE_SWEEPS)
        size = design.choose_size(sample, self.model_file)
        log.info("training a network of %s, on %s", size, self.device)
        description = design.description(size, sample)
        model = design.network(size, description)
        grid = {"frustum_height": size.grid[0], "frustum_width": size.grid[1]}
        self.record = Record(
            config=asdict(model.config),
            description=self.completed(description) | grid,
            training=fields_of(self.training),
            held_out=fields_of(self.held_out),
            sweeps_found=sweeps_found,
            origins=origins,
            leak=leak,
        )
        translation = self.study_start(design) if design.start else None
        self.trainer = self.trainer_of(model)
        if design.start:
            keeps_classes = design.inherited["class_names"] == design.class_names
            self.trainer.adapt(None if keeps_classes else translation)
            self.record.start = network_of(model.config, model.state_dict()).state_dict()
        self.report(loss=None, scores=self.score())

    def study_start(self, design: Design) -> NDArray[np.uint8]:
        """Scores `--init`, and gives the new class of each of its labels."""
        record, started = self.record, time.monotonic()
        examples = self.training, self.held_out
        deploy.describe(design.setup.model_bytes, design.inherited, self.model_file)
        with deploy.open_for_examples(self.model_file, self.threads) as start:
            translation = survival.study_start(start, design.translation, *examples, record)
            if not self.options.teacher:  # which alone decides what is worth finding
                survival.plan_reminders(start, translation, self.training, record)
        record.checking_seconds = time.monotonic() - started
        if record.init_scores:
            log.info("%s: %s", self.options.init, card.summary(record.init_scores, self.options))
        return translation

    def resume(self, saved: Checkpoint) -> None:
        self.record = record = Record(**saved.notes)
        self.training = Examples(self.work, **record.training)
        self.held_out = Examples(self.work, **record.held_out)
        self.trainer = self.trainer_of(network_of(Config(**record.config), saved.weights))
        saved.restore(self.trainer.model, self.trainer.optimiser)
        self.steps = saved.steps
        self.budget.earlier_seconds = record.seconds
        log.info("going on from step %d, after %.1f minutes", saved.steps, record.seconds / 60)

    def losses(self) -> list[str]:
        return self.training.losses + self.held_out.losses

    def read_inputs(self, design: Design) -> tuple[int, str | None]:
        """Returns `Record.sweeps_found`, of which `training` may have fewer, and `Record.leak`."""
        options = self.options
        sources = Sources(options)
        inputs = recordings.find_inputs(options.inputs, options.out)
        chosen = recordings.find_inputs(options.validate or [], options.out)
        inputs = {real: entry for real, entry in inputs.items() if real not in chosen}
        if not inputs:
            raise ValueError("--validate holds out every input; leave some to train on")
        training = recordings.recordings_of(inputs, options.topic)
        held_out = recordings.recordings_of(chosen, options.topic)
        if not held_out:
            training, held_out = recordings.split(training, options.holdout, options.seed)

        def examples(part: list[recordings.Recording], most: int, share: float) -> Examples:
            return gather(
                part,
                design.labeller,
                self.work,
                columns=options.columns,
                most=most,
                seconds=share * self.budget.seconds,
                before_reading=sources.note,
            )

        self.held_out = examples(held_out, MOST_HELD_OUT_SWEEPS, HELD_OUT_SWEEPS_SHARE)
        self.training = examples(training, options.max_sweeps, TRAINING_SWEEPS_SHARE)
        sources.save(self.work, design.source if isinstance(design.source, Groups) else None)
        found = sum(len(recording.frames) for recording in training)
        log.info("training on %d of %d sweeps", len(self.training), found)
        if self.held_out:
            log.info("held out: %s", ", ".join(self.held_out.sweeps_by_recording))
        else:
            log.warning("nothing is held out, so the model gets no score")
        counts = zip(design.class_names, self.training.points_by_class, strict=True)
        if not options.teacher and (absent := [name for name, count in counts if not count]):
            log.warning("no point to train on is %s", " or ".join(absent))
        leak = None
        if set(self.held_out.point_hashes) & set(self.training.point_hashes):
            leak = "copies of held-out sweeps are among those for training"
        elif shared := recordings.sharing_a_drive(held_out, training):
            name = card.named(shared[0].name, options)
            leak = f"{name} seems to be of the same drive as sweeps for training"
        if leak:
            log.warning("the scores will flatter, since %s; --validate on another drive", leak)
        return found, leak

    def completed(self, description: deploy.Description) -> deploy.Description:
        """With the keys that the engine derives. They do not depend on the weights or the size."""
        small = FRNet(Config(2, 2, 1, -1, 2, (1,), len(description["class_names"])))
        with self.deployed(small, description) as engine:
            derived = engine.description
        # Left unstated, so that whoever runs the model is warned that they remove nothing.
        empty = [key for key in ("filter.classes", "obstacles.remove") if not derived[key]]
        return {key: derived[key] for key in derived if key not in empty} | description

    def deployed(self, model: FRNet, description: deploy.Description) -> frnet.FRNet:
        deploy.export(model, description, self.model_file)
        return deploy.open_for_examples(self.model_file, self.threads)

    def trainer_of(self, model: FRNet) -> Trainer:
        return Trainer(model, self.training, self.record, self.options, self.device)

    def blends(self) -> tuple[float, ...]:
        """Those that the result may have. The curves follow the first."""
        if self.options.blend is not None:
            return (self.options.blend,)
        if self.options.teacher or not self.options.init:
            return (1.0,)
        return BLENDS if self.held_out else BLENDS[:1]

    def score(self, blend: float | None = None) -> Scores | None:
        """Writes the model as it is now, and scores that file on the held-out sweeps."""
        started = time.monotonic()
        description = self.record.description
        model = self.trainer.model
        if self.record.start:
            model = blended(model, self.record.start, blend or self.blends()[0])
        with self.deployed(model, description) as engine:
            if self.held_out:
                scores = deploy.score(engine, self.held_out, description["class_names"])
            else:
                scores = None
                engine(self.training[0].points, warn=False)  # so that the time allows for `finish`
        self.record.scoring_seconds = time.monotonic() - started
        return scores

    def train(self) -> None:
        budget, record = self.budget, self.record
        # `finish` scores each blend and times a few frames, perhaps while the machine is busier.
        reserve = (len(self.blends()) + 2) * record.scoring_seconds + 3
        reserve += 2 * record.checking_seconds
        budget.reserved_seconds = reserve
        if budget.left() <= 0 and not self.steps:
            raise ValueError(
                f"preparing and scoring take {(budget.elapsed() + reserve) / 60:.2f} minutes, "
                "which leaves none for training; raise --minutes"
            )
        budget.start_training(record.progress)
        losses = []
        reported = scored = budget.elapsed()
        with interruptions() as received:
            while (progress := budget.progress(self.steps)) < 1:
                started = budget.elapsed()
                losses.append(self.trainer.step(self.steps, progress))
                self.steps += 1
                now = budget.elapsed()
                budget.reserved_seconds = reserve + (now - started)
                is_due = progress >= record.progress + REPORT_SHARE
                is_due |= now > reported + REPORT_SECONDS
                if is_due or received or budget.progress(self.steps) >= 1:
                    record.progress = budget.progress(self.steps)
                    loss = self.checked(torch.stack(losses).mean().item())
                    has_time = SCORING_SHARE * (now - scored) > record.scoring_seconds
                    scores = None
                    if self.held_out and has_time and record.progress < 0.97 and not received:
                        scores, scored = self.score(), now
                    self.report(loss, scores)
                    losses, reported = [], now
                    if received:
                        raise RuntimeError("interrupted; run the same command again to go on")

    def checked(self, loss: float) -> float:
        weights = self.trainer.model.state_dict().values()
        if not math.isfinite(loss) or not all(each.isfinite().all() for each in weights):
            raise RuntimeError("training diverged; run it again with a lower --rate, such as 0.3")
        return loss

    def report(self, loss: float | None, scores: Scores | None) -> None:
        """Adds to the curves and the log, and saves a checkpoint once there is something to lose."""
        record = self.record
        record.seconds = self.budget.elapsed()
        figures = (scores["mean_iou"], scores["accuracy"]) if scores else (None, None)
        record.readings.append(tuple(Reading(self.steps, record.seconds, loss, *figures)))
        parts = [f"{record.progress:4.0%}, step {self.steps}, {record.seconds / 60:.1f} min"]
        parts += [] if loss is None else [f"loss {loss:.3f}"]
        parts += [card.summary(scores, self.options)] if scores else []
        log.info(", ".join(parts))
        card.write_curves(self.work, record)
        if self.steps:
            trainer = self.trainer
            saved = Checkpoint.of(self.steps, trainer.model, trainer.optimiser, asdict(record))
            saved.save(self.checkpoint_file)

    def export_best_blend(self) -> tuple[Scores | None, list[Check]]:
        """The one that scores best, or else the largest smaller one that loses no class."""
        options, record = self.options, self.record

        @functools.cache
        def scored(blend: float) -> Scores:
            scores = self.score(blend)
            self.model_file.replace(self.work / f"blend_{blend}.onnx")
            if scores and record.start:
                log.info("with --blend %g: %s", blend, card.summary(scores, options))
            return scores or {}

        best = best_blend({each: scored(each) for each in self.blends()}, len(self.held_out))
        is_checked = options.init and not options.teacher
        retreats = RETREATS if is_checked and options.blend is None else ()
        checks: list[Check] = []
        for blend in best, *(each for each in retreats if each < best):
            record.blend, scores = blend, scored(blend) or None
            (self.work / f"blend_{blend}.onnx").replace(self.model_file)
            if is_checked:
                with deploy.open_for_examples(self.model_file, self.threads) as engine:
                    checks = survival.checks(engine, self.training, scores, record)
            if not (lost := {each.name for each in checks if each.is_lost()}):
                break
            log.info("--blend %g loses %s", blend, ", ".join(sorted(lost)))
        return scores, checks

    def finish(self) -> None:
        """Writes the results in `work`. No earlier step is picked: that would fit the score's noise."""
        record = self.record
        record.progress = 1.0
        scores, checks = self.export_best_blend()
        self.lost = [each for each in checks if each.is_lost()]
        if scores:
            self.report(None, scores)
        card.write_curves(self.work, record)
        points = (self.held_out or self.training)[0].points
        with deploy.open_for_examples(self.model_file, self.options.frame_threads) as engine:
            speed = card.Speed(deploy.frame_ms(engine, points), len(points))
        parameters = deploy.parameter_file(record.description)
        (self.work / "ml_package_model.param.yaml").write_text(parameters, "utf-8")
        size = size_of(self.trainer.model)
        text = card.text(self.options, record, size, scores, checks, speed, str(self.device))
        (self.work / "README.md").write_text(text, "utf-8", "replace")

        if record.start:
            log.info("taking --blend %g", record.blend)
        if scores and (unscored := [name for name, iou in scores["iou"].items() if iou is None]):
            log.warning("no held-out point is %s, which is not scored", " or ".join(unscored))
        if self.options.init and not self.options.teacher:
            for warning in survival.caveats(checks, record.description["class_names"]):
                log.warning("%s", warning)
        log.info("a sweep of %d points takes %.1f ms", speed.points, speed.milliseconds)
        if self.options.frame_ms and speed.milliseconds > self.options.frame_ms:
            log.warning("that is over --frame-ms; if the machine is not busy, ask for less")
        if scores and record.init_scores and scores["mean_iou"] < record.init_scores["mean_iou"]:
            log.warning(
                "it scores lower than %s on the held-out sweeps; give more varied recordings, or a "
                "lower --blend or --rate",
                self.options.init,
            )


def fields_of(examples: Examples) -> dict[str, Any]:
    return {name: value for name, value in vars(examples).items() if name != "folder"}


def origin_of(model: frnet.FRNet | _native.Setup, options: Namespace) -> str:
    digest = hashlib.sha256(model.model_bytes).hexdigest()
    return f"{card.named(model.name, options)} (SHA-256 {digest[:12]})"


def device_of(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        if device.type not in ("cpu", "cuda"):
            raise RuntimeError("only cpu and cuda are supported")
        torch.zeros(1, device=device)
    except (AssertionError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"PyTorch cannot use --device {name} ({reason}); give cpu") from None
    return device


@contextlib.contextmanager
def interruptions() -> Iterator[list[int]]:
    """Collects the first SIGINT or SIGTERM, so that the step can end and be saved."""
    received: list[int] = []
    with contextlib.ExitStack() as earlier_handlers:

        def note(number: int, _: object) -> None:
            received.append(number)
            earlier_handlers.close()

        for number in signal.SIGINT, signal.SIGTERM:
            if signal.getsignal(number) != signal.SIG_IGN:
                earlier_handlers.callback(signal.signal, number, signal.signal(number, note))
        yield received
