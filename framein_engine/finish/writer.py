"""Writes frames as they arrive, on other threads, while the model makes the next."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import cv2

from ..arrays import Picture
from ..events import FrameReady
from ..shot import Shot
from .folder import CANVAS_VIDEO, VIDEO, frame_name, write_whole
from .video import VideoWriter

THREADS = min(8, os.cpu_count() or 1)
MOST_WAITING = 2 * THREADS + 4


def encode_png(picture: Picture) -> bytes:
    # OpenCV's defaults are its fastest; naming any compression level turns them off.
    return cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()


class TakeWriter(ExitStack):
    def __init__(self, folder: Path, shot: Shot, keep_canvas: bool, on_frame: Callable[[FrameReady], None]) -> None:
        super().__init__()
        self._folder, self._on_frame = folder, on_frame
        self._videos = [VideoWriter(folder / VIDEO, shot.size, shot.fps, shot.pixel_aspect)]
        if keep_canvas:
            self._videos.append(VideoWriter(folder / CANVAS_VIDEO, shot.canvas_size, shot.fps, shot.pixel_aspect))
        for video in self._videos:
            self.callback(video.close)
        self._picture_threads = self.enter_context(ThreadPoolExecutor(THREADS))
        self._video_thread = self.enter_context(ThreadPoolExecutor(1))
        self._waiting: deque[tuple[range, list[Future[None]]]] = deque()

    def add(self, indices: range, view: Picture, canvas: Picture | None) -> None:
        """One picture, held for all of `indices`."""
        tasks = [self._picture_threads.submit(self._write_pictures, indices, view)]
        for video, picture in zip(self._videos, (view, canvas), strict=False):
            if picture is not None:
                tasks += [self._video_thread.submit(video.add, picture) for _ in indices]
        self._waiting.append((indices, tasks))
        self.announce(MOST_WAITING)

    def announce(self, most_waiting: int = MOST_WAITING) -> None:
        """Reports the frames that are written, in order, and waits until no more than `most_waiting` are not."""
        while self._waiting and (len(self._waiting) > most_waiting or self._is_written(self._waiting[0][1])):
            indices, tasks = self._waiting.popleft()
            for task in tasks:
                task.result()
            for index in indices:
                self._on_frame(FrameReady(index, self._folder / frame_name(index)))

    @staticmethod
    def _is_written(tasks: list[Future[None]]) -> bool:
        return all(task.done() for task in tasks)

    def _write_pictures(self, indices: range, picture: Picture) -> None:
        png = encode_png(picture)
        for index in indices:
            write_whole(self._folder / frame_name(index), png)
