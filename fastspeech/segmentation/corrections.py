"""What the user has changed in a split's rows and clips, which every later split keeps."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from fastspeech.common import ownership
from fastspeech.common.listing import first_few
from fastspeech.corpus.clips import DEFAULT_SPEAKER, Clip
from fastspeech.corpus.limits import MAX_METADATA_BYTES, read_text
from fastspeech.errors import CorpusError
from fastspeech.segmentation.records import (
    LEFT_OUT,
    METADATA,
    SEGMENTS,
    Cut,
    edited_cuts,
    read_pieces,
)
from fastspeech.text.decoding import numbered_lines

log = logging.getLogger(__name__)

REMOVED = "removed by you"


@dataclass(frozen=True)
class EditedSplit:
    """An earlier split, as the user has left it."""

    folder: Path
    cuts: list[Cut] = field(default_factory=list)  # as it wrote them
    changed: list[Cut] = field(default_factory=list)
    added_rows: list[str] = field(default_factory=list)
    # The audio that the user edited or added, by its place in the split.
    own_audio: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, encoding: str | None) -> "EditedSplit":
        """Read the changes to its rows."""
        if not (folder / SEGMENTS).exists():
            return cls(folder)
        clips = read_pieces(folder / SEGMENTS)
        others = read_pieces(folder / LEFT_OUT) if (folder / LEFT_OUT).exists() else []
        if not (folder / METADATA).exists():
            return cls(folder, clips + others)
        lines = numbered_lines(read_text(folder / METADATA, MAX_METADATA_BYTES, encoding))
        rows = {line.partition("|")[0].strip(): line for line in lines.values()}
        if clips and not any(clip.id in rows for clip in clips):
            raise CorpusError(
                f"{folder / METADATA} is no longer in the form id|text|text, so its corrections "
                "cannot be kept. Save it in that form, or move its folder away."
            )
        speakers = has_speakers(clips)
        now = [_as_in_row(clip, rows.pop(clip.id, ""), speakers) for clip in clips]
        for cut in others:  # a row for a part that was left out brings it back
            row = rows.pop(cut.id, "") if cut.file else ""
            back = replace(cut, reason="", corrected=True)
            now.append(_as_in_row(back, row, speakers) if row else cut)
        changed = [cut for cut in now if cut.corrected]
        return cls(folder, clips + others, changed, list(rows.values()))

    def with_audio(self, paths: Mapping[str, str]) -> "EditedSplit":
        """Add the changes to its audio. `paths` gives each recording by its digest."""
        changed, own_audio = {cut.id: cut for cut in self.changed}, {}
        for cut in edited_cuts(self.folder, self.cuts, paths):
            now = changed.get(cut.id, cut)
            if not (cut.reason or now.reason):
                changed[cut.id] = replace(now, corrected=True)
                own_audio[cut.file] = self.folder / cut.file
        named = {Path(row.partition("|")[0].strip()).stem for row in self.added_rows}
        for path in self.folder.glob("wavs/*") if named else ():
            if path.stem in named:
                own_audio[f"wavs/{path.name}"] = path
        return replace(self, changed=list(changed.values()), own_audio=own_audio)

    def merged(self, other: "EditedSplit", paths: Mapping[str, str]) -> "EditedSplit":
        """Add what was changed later in `other`, for the recordings in `paths`."""
        changed, own_audio = self.changed, dict(self.own_audio)
        for cut in (each for each in other.changed if each.digest in paths):
            audio = other.own_audio.get(cut.file)
            alike = (own for own in changed if _unnamed(own) == _unnamed(cut))
            if any(_digest(own_audio.get(own.file)) == _digest(audio) for own in alike):
                continue
            changed = [own for own in changed if not _overlap(own, cut)]
            if audio:  # under a name that is free here
                cut = replace(cut, id=f"{cut.id[:100]}-{ownership.digest(audio)[:6]}")
                own_audio[cut.file] = audio
            changed.append(cut if audio else replace(cut, id=""))
        added_rows = self.added_rows
        if all(cut.digest in paths for cut in other.cuts if cut.file):
            added_rows = list(dict.fromkeys(self.added_rows + other.added_rows))
            clips = {cut.file for cut in other.cuts}
            own_audio = {k: v for k, v in other.own_audio.items() if k not in clips} | own_audio
        return replace(self, changed=changed, added_rows=added_rows, own_audio=own_audio)

    def check(self, paths: Mapping[str, str]) -> None:
        if lost := [cut for cut in self.changed if cut.digest not in paths]:
            raise CorpusError(
                f"{self.folder} holds your corrections for {lost[0].source}, which has changed or "
                "is not in data.path. Set out to a new folder."
            )

    def applied(self, cuts: Sequence[Cut], paths: Mapping[str, str]) -> list[Cut]:
        """A piece that the user changed takes the place of whatever now has its time.

        Only a clip with the user's own audio keeps its id.
        """
        for own in self.changed:
            cuts = [rest for cut in cuts for rest in _without(cut, own)]
        kept = [
            replace(own, id=own.id if own.file in self.own_audio else "", source=paths[own.digest])
            for own in self.changed
        ]
        if edited := [own.file for own in kept if own.id]:
            log.info(f"Keeping the audio that you edited: {first_few(edited, 5)}")
        if kept:
            log.info(f"Keeping your changes to {len(kept)} clips or their rows.")
        return [*cuts, *kept]


def with_changes_elsewhere(
    earlier: EditedSplit, splits: Path, paths: Mapping[str, str], encoding: str | None
) -> EditedSplit:
    """Add what was changed since `earlier` was written, in other splits of the same recordings."""
    own = earlier.folder / SEGMENTS
    since = own.stat().st_mtime if own.exists() else 0.0
    others = {
        listed.parent: _last_change(listed.parent)
        for listed in splits.glob(f"[!.]*/{SEGMENTS}")
        if listed != own and not paths.keys().isdisjoint(_recordings(listed))
    }
    for folder in sorted(others, key=others.__getitem__):
        if others[folder] > since:
            earlier = earlier.merged(EditedSplit.read(folder, encoding).with_audio(paths), paths)
    return earlier


def _recordings(segments: Path) -> set[str]:
    with suppress(CorpusError):  # a damaged split is made again when it is next used
        return {cut.digest for cut in read_pieces(segments)}
    return set()


def _last_change(folder: Path) -> float:
    changeable = [*folder.glob(METADATA), *folder.glob("wavs/*")]
    return max((path.stat().st_mtime for path in changeable), default=0.0)


def _unnamed(cut: Cut) -> Cut:
    return replace(cut, id="", source="")


def _digest(audio: Path | None) -> str | None:
    return ownership.digest(audio) if audio else None


def _overlap(one: Cut, other: Cut) -> bool:
    first_end = min(one.end or 0.0, other.end or 0.0)
    return one.digest == other.digest and max(one.start or 0.0, other.start or 0.0) < first_end


def has_speakers(clips: Sequence[Cut]) -> bool:
    return any(clip.speaker for clip in clips)


def row_of(clip: Cut, speakers: bool) -> str:
    return f"{clip.id}|{clip.speaker or DEFAULT_SPEAKER if speakers else clip.text}|{clip.text}"


def _as_in_row(clip: Cut, row: str, speakers: bool) -> Cut:
    cells, speaker = [" ".join(cell.split()) for cell in row.split("|")[1:]], clip.speaker
    if speakers and cells[1:] and (named := cells.pop(0)) != (speaker or DEFAULT_SPEAKER):
        speaker = named
    if not any(cells):
        return replace(clip, reason=REMOVED, corrected=True)
    text = next((cell for cell in reversed(cells) if cell and cell != clip.text), clip.text)
    changed = replace(clip, text=text, speaker=speaker)
    return replace(changed, corrected=clip.corrected or changed != clip)


def _without(cut: Cut, own: Cut) -> list[Cut]:
    """What is left of `cut` outside `own`. That is still a clip if it lost only some pause."""
    if not _overlap(cut, own):
        return [cut]
    sides = replace(cut, end=own.start), replace(cut, start=own.end)
    return [
        side
        if side.reason or cut.seconds - side.seconds < 0.1
        else replace(side, reason="overlaps a row that you changed")
        for side in sides
        if side.seconds > 0.2
    ]


def with_corrections(clips: list[Clip], metadata: Path, encoding: str | None) -> list[Clip]:
    """LJSpeech's third column counts, but in a split's own file a change to the second does too."""
    if metadata.name == METADATA:
        with suppress(CorpusError):  # then it is not a split, or not in that form any longer
            texts = {
                own.id: own.text for own in EditedSplit.read(metadata.parent, encoding).changed
            }
            return [replace(clip, text=texts.get(clip.id, clip.text)) for clip in clips]
    return clips
