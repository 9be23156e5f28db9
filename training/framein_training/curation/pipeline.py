"""One video through every stage. A measurement is cached apart from its limit, so a new limit measures nothing."""

import pkgutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from framein_engine.arrays import Floats
from framein_engine.geometry import Box

from . import filters
from .boxes import course_of, random_boxes, search_boxes, side_crossed
from .cache import Cache, Clock, digest, pack, unpack_mask
from .cycle import check_motion, track_cycle, trusted
from .footage import read_facts, shrunk
from .library import Library, sample_prefix
from .models import Models
from .proof import confirmed_plate, proof_frame, without_strays
from .records import Drop, Outcome, Rejected, Sample
from .samples import Staging, write_sample
from .scenes import Reel, Span, Start
from .settings import Settings
from .subjects import Detection, Subject, find_subjects, outline_in, start_points

CAPTION_FRAMES = 4
THUMBNAIL_SIDE = 160


class Curation:
    def __init__(self, path: Path, outcome: Outcome, library: Library, settings: Settings, models: Models) -> None:
        self._path, self._outcome, self._library, self._settings, self._models = (
            path,
            outcome,
            library,
            settings,
            models,
        )
        self._clock = models.clock = Clock()
        self._cache = Cache(library.workroom(outcome.video), self._clock)

    def run(self) -> Outcome:
        with self._dropping("the whole file"):
            try:
                facts = read_facts(self._path)
            except Rejected:
                self._outcome.failed = True
                raise
            filters.check_facts(facts, self._settings)
            with closing(Reel(self._path, facts, self._settings, self._cache, self._clock)) as reel:
                for span, pictures in reel.scenes():
                    self._note_ending(span, reel)
                    if span.frames >= reel.shortest:
                        self._curate_scene(*reel.starts(span, pictures))
        self._outcome.seconds = dict(self._clock.seconds)
        return self._outcome

    def _note_ending(self, span: Span, reel: Reel) -> None:
        """Says what a cut or damage has cost."""
        begins, ends = span.first / reel.fps, (span.first + span.frames) / reel.fps
        stage, what = "cuts", f"{begins:.1f} to {ends:.1f} s"
        left = f"only {ends - begins:.1f} s, under {self._settings.shortest:g} s"
        if span.ending not in ("cut", "stretch", "end"):
            stage, what, reason = "decoding", f"from {ends:.1f} s", span.ending
        elif span.frames >= reel.shortest:
            if span.ending != "cut":
                return
            what, reason = f"across {ends:.1f} s", "there is a scene cut, so each side is taken by itself"
        elif span.ending == "cut" or span.first:
            reason = f"a scene cut at {ends if span.ending == 'cut' else begins:.1f} s leaves {left}"
        else:
            stage, reason = "metadata", f"it is too short: {left}"
        self._outcome.drops.append(Drop(stage=stage, what=what, reason=reason))

    def _curate_scene(self, starts: Sequence[Start], spares: Sequence[Start] = ()) -> None:
        """The detector and the captioner take all of the scene's starts as one batch."""
        scores: dict[Start, dict[str, float]] = {}
        for start in starts:
            with self._dropping(str(start), start):
                scores[start] = filters.screen(start, self._cache, self._settings)
        stagings = [
            staging
            for start, found in zip(scores, self._detect(list(scores)), strict=True)
            for staging in self._stage(start, self._subjects(start, found))
        ]
        for staging, caption in zip(stagings, self._captions(stagings), strict=True):
            self._add(staging, caption, scores[staging.start])
        if scores and spares and not stagings:
            self._curate_scene(spares)

    def _detect(self, starts: Sequence[Start]) -> list[list[Detection]]:
        found = self._cache.batch(
            "segmentation",
            starts,
            lambda start: (start.first, start.fps, start.size, self._models.stamp("detector")),
            lambda missing: self._models.detect([start.pictures[0] for start in missing]),
        )
        return [[Detection(label, Box(*box)) for label, box in each] for each in found]

    def _subjects(self, start: Start, detections: list[Detection]) -> list[Subject]:
        settings, subjects = self._settings, []

        def segment() -> list[tuple[str, str]]:
            found = find_subjects(start.pictures, detections, self._models.segmenter(start.pictures[0]), settings)
            return [(label, pack(mask)) for label, mask in found]

        choice = settings.classes, settings.unnamed, settings.least_area, settings.most_subjects
        found = self._cache.get(
            "segmentation", (start.key, detections, choice, self._models.stamp("segmenter")), segment
        )
        with self._dropping(str(start), start):
            if not found:
                raise Rejected("segmentation", f"nothing movable covers {settings.least_area:.1%} of its first frame")
        for label, mask in found:
            with self._dropping(f"{start}, {label}", start):
                subjects.append(self._track(start, label, mask))
        return subjects

    def _track(self, start: Start, label: str, packed_mask: str) -> Subject:
        settings, mask = self._settings, unpack_mask(packed_mask)
        filters.check_area(float((mask > 0).mean()), settings)
        cycle = self._cache.get(
            "tracking",
            (start.key, packed_mask, settings.tracker),
            lambda: track_cycle(start.pictures, start_points(mask), pkgutil.resolve_name(settings.tracker)),
        )
        tracks = trusted(cycle, start.size, start.fps, settings)
        check_motion(tracks, start.size, start.fps, settings)
        return Subject(label, mask, tracks.points, tracks.visible)

    def _stage(self, start: Start, subjects: Sequence[Subject]) -> list[Staging]:
        """For each subject, the best plate that it enters and the best that it leaves."""
        random = np.random.default_rng([self._settings.seed, start.first, int(self._outcome.video, 16)])
        boxes, stagings = random_boxes(start.size, self._settings.boxes, random), []
        for subject in subjects:
            with self._clock.timing("boxes"):
                found = search_boxes(boxes, course_of(subject))
            with self._dropping(f"{start}, {subject.label}", start):
                if not (found.entered.size or found.left.size):
                    raise Rejected("boxes", f"it neither enters nor leaves any of {len(boxes)} plates")
            for pattern, chosen in zip(("in", "out"), found, strict=True):
                with self._dropping(f"{start}, {subject.label}, Frame {pattern.title()}", start):
                    if chosen.size:
                        staging = self._prove(start, subject, pattern, boxes[chosen])
                        stagings.append(replace(staging, others=[each for each in subjects if each is not subject]))
        return stagings

    def _prove(self, start: Start, subject: Subject, pattern: str, plates: Floats) -> Staging:
        course = course_of(subject)
        frame = proof_frame(pattern, Box(*plates[0]), subject, course)
        # One point says which thing is meant. With all of them, SAM 2 would stretch the mask over those that strayed.
        seen = subject.points[frame, subject.visible[frame]]
        point = seen[[np.linalg.norm(seen - np.median(seen, axis=0), axis=1).argmin()]]
        box, whole = Box(*course.extent[frame].round().tolist()), Box.of_size(start.size)
        packed = self._cache.get(
            "identity",
            (start.key, frame, box, point, self._models.stamp("segmenter")),
            lambda: pack(outline_in(self._models.segmenter(start.pictures[frame]), box, point, whole)),
        )
        mask = unpack_mask(packed)
        subject = without_strays(subject, frame, mask)
        return Staging(start, pattern, confirmed_plate(pattern, plates, subject, frame, mask), subject, (), frame)

    def _captions(self, stagings: Sequence[Staging]) -> list[str]:
        """Each is of the very frames that its sample holds."""
        if self._settings.captioner == "none":
            return [""] * len(stagings)
        clips = list(dict.fromkeys((staging.start, staging.frames) for staging in stagings))

        def describe(missing: list[tuple[Start, int]]) -> list[str]:
            spread = [(start, np.linspace(0, frames - 1, CAPTION_FRAMES, dtype=int)) for start, frames in missing]
            return self._models.caption([[start.pictures[frame] for frame in chosen] for start, chosen in spread])

        stamp = self._models.stamp("captioner")
        captions = self._cache.batch("captions", clips, lambda clip: (clip[0].key, clip[1], stamp), describe)
        return [captions[clips.index((staging.start, staging.frames))] for staging in stagings]

    def _add(self, staging: Staging, caption: str, scores: dict[str, float]) -> None:
        start, outcome = staging.start, self._outcome
        cast = [(subject.label, pack(subject.mask), points) for subject, points in staging.cast()]
        # Named for where the subject starts, which holds when a new setting lets in others.
        x, y = (round(mean) for mean in np.argwhere(staging.lead.mask).mean(axis=0)[::-1])
        sample = Sample(
            name=f"{sample_prefix(outcome.source, outcome.video)}-{start.first:05d}-{x}x{y}-{staging.pattern}",
            video=outcome.video,
            source=outcome.source,
            start_seconds=round(start.first / start.fps, 3),
            start_frame=start.first,
            frames=staging.frames,
            fps=start.fps,
            pattern=staging.pattern,
            side=side_crossed(staging.plate, staging.lead),
            label=staging.lead.label,
            caption=caption,
            proof_frame=staging.proof_frame,
            scores={name: round(score, 3) for name, score in scores.items()},
            recipe=digest((start.key, staging.plate, cast, caption, staging.proof_frame)),
        )
        write: Callable[[Path], None] = partial(write_sample, staging=staging, caption=caption)
        outcome.samples.append(self._library.add(sample, self._clock.timing("writing")(write)))

    @contextmanager
    def _dropping(self, what: str, start: Start | None = None) -> Iterator[None]:
        """Notes a rejection, and goes on."""
        try:
            yield
        except Rejected as rejected:
            thumbnail = self._cache.get("writing", start.key, partial(_thumbnail, start)) if start else ""
            self._outcome.drops.append(
                Drop(stage=rejected.stage, what=what, reason=rejected.reason, thumbnail=thumbnail)
            )


def _thumbnail(start: Start) -> str:
    return pack(shrunk(start.pictures[0], THUMBNAIL_SIDE), ".jpg")
