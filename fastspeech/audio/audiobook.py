"""An audiobook's tags, cover and chapters, in an MP4 container."""

import io
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

_AUDIOBOOK_KIND = "2"  # in Apple's `stik` tag; players then remember the place
_MILLISECOND = Fraction(1, 1000)
_LONGEST_TITLE = 250  # bytes; one of the two lists of chapters counts them in a byte


@dataclass(frozen=True)
class Audiobook:
    """What an audiobook holds besides its audio. `chapters` may grow while that is written."""

    title: str
    author: str = ""
    cover: bytes | None = None  # a JPEG
    chapters: list[tuple[float, str]] = field(default_factory=list)  # each one's start and title

    def start(self, container: Any) -> None:
        """Give the tags and the cover to a PyAV container that has its audio stream."""
        import av

        container.metadata.update(title=self.title, album=self.title, media_type=_AUDIOBOOK_KIND)
        if self.author:
            container.metadata.update(artist=self.author, album_artist=self.author)
        if self.cover:
            from PIL import Image

            width, height = Image.open(io.BytesIO(self.cover)).size
            stream = container.add_mux_stream("mjpeg", width=width, height=height)
            stream.disposition = av.stream.Disposition.attached_pic
            packet = av.Packet(self.cover)
            packet.stream, packet.pts, packet.dts = stream, 0, 0
            container.mux(packet)

    def finish(self, container: Any, seconds: float) -> None:
        """Give the chapters to the container. Any speech before the first is named for the book."""
        opens = self.chapters and self.chapters[0][0] == 0
        chapters = self.chapters if opens else [(0.0, self.title), *self.chapters]
        times = [round(time / _MILLISECOND) for time in (*(time for time, _ in chapters), seconds)]
        container.set_chapters(
            [
                {
                    "id": number,
                    "start": times[number],
                    "end": times[number + 1],
                    "time_base": _MILLISECOND,
                    "metadata": {"title": title.encode()[:_LONGEST_TITLE].decode(errors="ignore")},
                }
                for number, (_, title) in enumerate(chapters)
            ]
        )
