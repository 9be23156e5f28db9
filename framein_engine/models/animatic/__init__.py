"""The `animatic` model: actors are cut out and moved as flat cards over the set."""

from collections.abc import Generator, Iterator
from functools import partial

from ...arrays import Picture
from ...events import Reporter
from ...finish.folder import TakeFolder
from ...job import Job
from ..renderer import Frame
from .backdrop import Backdrop
from .cast import Figure
from .stage import Stage
from .vacancy import Vacancies


class Animatic:
    def frames(self, job: Job, report: Reporter, folder: TakeFolder) -> Generator[Frame]:
        shot, moments, keep_canvas = job.shot, job.moments, job.settings.keep_canvas
        share = 1 / len(moments)
        if not keep_canvas:
            # It is known before any work is done, and the animator is waiting.
            yield Frame(shot.plate, None)
        views, canvases = _pictures(job, report)
        for moment in moments:
            with report.stage("composite"):
                frame = Frame(next(views) if moment else shot.plate, next(canvases, None))
            report.advance(share)
            if moment or keep_canvas:
                yield frame


def _pictures(job: Job, report: Reporter) -> tuple[Iterator[Picture], Iterator[Picture]]:
    """The views after the first, and every canvas if the job keeps them."""
    shot, figures = job.shot, []
    for actor in shot.actors:
        with report.stage("cut out"):
            figures.append(Figure.cut_out(shot, actor, job.device))
    on_step = partial(report.advance, 0)
    with report.stage("fill"):
        vacancies = Vacancies(shot, figures, on_step)
        backdrop = Backdrop.of(shot).widened(job.plan.seen, vacancies, on_step)
        views = Stage(shot, figures, vacancies, backdrop).views(job.moments[1:])
        if not job.settings.keep_canvas:
            return views, iter(())
        backdrop = backdrop.widened(shot.canvas_box, vacancies, on_step)
        return views, Stage(shot, figures, vacancies, backdrop).canvases(job.moments)
