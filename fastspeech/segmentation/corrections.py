"""The user's changes to a split's rows and clips, which every later split keeps."""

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
from fastspeech.segmentation.cuts import LEFT_OUT, METADATA, SEGMENTS, Cut, edited_cuts, read_cuts
from fastspeech.text.decoding import numbered_lines

log = logging.getLogger(__name__)

REMOVED = "removed by you"


@dataclass(frozen=True)
class EditedSplit:
    """An earlier split, with the changes that the user has made to it."""

    folder: Path
    cuts: list[Cut] = field(default_factory=list)  # as it wrote them
    changed: list[Cut] = field(default_factory=list)
    added_rows: list[str] = field(default_factory=list)
    # The audio that the user edited or added, by its place in the split.
    user_audio: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, encoding: str | None) -> "EditedSplit":
        """Read the split in `folder`, if there is one, with the changes to its rows."""
        if not (folder / SEGMENTS).exists():
            return cls(folder)
        clips = read_cuts(folder / SEGMENTS)
        others = read_cuts(folder / LEFT_OUT) if (folder / LEFT_OUT).exists() else []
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
        """Add the changes to the clips' audio. `paths` gives each recording by its digest."""
        changed, user_audio = {cut.id: cut for cut in self.changed}, {}
        for cut in edited_cuts(self.folder, self.cuts, paths):
            now = changed.get(cut.id, cut)
            if not (cut.reason or now.reason):
                changed[cut.id] = replace(now, corrected=True)
                user_audio[cut.file] = self.folder / cut.file
        named = {Path(row.partition("|")[0].strip()).stem for row in self.added_rows}
        for path in self.folder.glob("wavs/*") if named else ():
            if path.stem in named:
                user_audio[f"wavs/{path.name}"] = path
        return replace(self, changed=list(changed.values()), user_audio=user_audio)

    def merged(self, other: "EditedSplit", paths: Mapping[str, str]) -> "EditedSplit":
        """Add what was changed later in `other`, for the recordings in `paths`."""
        changed, user_audio = self.changed, dict(self.user_audio)
        for cut in (later for later in other.changed if later.digest in paths):
            audio = other.user_audio.get(cut.file)
            alike = (kept for kept in changed if _unnamed(kept) == _unnamed(cut))
            if any(_digest(user_audio.get(kept.file)) == _digest(audio) for kept in alike):
                continue
            changed = [kept for kept in changed if not _overlap(kept, cut)]
            if audio:  # under a name that is free here
                cut = replace(cut, id=f"{cut.id[:100]}-{ownership.digest(audio)[:6]}")
                user_audio[cut.file] = audio
            changed.append(cut if audio else replace(cut, id=""))
        added_rows = self.added_rows
        if all(cut.digest in paths for cut in other.cuts if cut.file):
            added_rows = list(dict.fromkeys(self.added_rows + other.added_rows))
            clips = {cut.file for cut in other.cuts}
            user_audio = {k: v for k, v in other.user_audio.items() if k not in clips} | user_audio
        return replace(self, changed=changed, added_rows=added_rows, user_audio=user_audio)

    def check(self, paths: Mapping[str, str]) -> None:
        """Raise `CorpusError` if there are corrections for a recording that is not in `paths`."""
        if lost := [cut for cut in self.changed if cut.digest not in paths]:
            raise CorpusError(
                f"{self.folder} holds your corrections for {lost[0].source}, which has changed or "
                "is not in data.path. Set out to a new folder."
            )

    def applied(self, cuts: Sequence[Cut], paths: Mapping[str, str]) -> list[Cut]:
        """Return a new split's cuts, with each changed cut in place of whatever now has its time.

        Only a clip with the user's own audio keeps its id.
        """
        for edit in self.changed:
            cuts = [rest for cut in cuts for rest in _without(cut, edit)]
        kept = [
            replace(
                edit, id=edit.id if edit.file in self.user_audio else "", source=paths[edit.digest]
            )
            for edit in self.changed
        ]
        if edited := [edit.file for edit in kept if edit.id]:
            log.info(f"Keeping the audio that you edited: {first_few(edited, 5)}")
        if kept:
            log.info(f"Keeping your changes to {len(kept)} clips or their rows.")
        return [*cuts, *kept]


def with_changes_elsewhere(
    earlier: EditedSplit, splits: Path, paths: Mapping[str, str], encoding: str | None
) -> EditedSplit:
    """Add what was changed since `earlier` was written, in other splits of the same recordings."""
    segments = earlier.folder / SEGMENTS
    since = segments.stat().st_mtime if segments.exists() else 0.0
    others = {
        listed.parent: _last_change(listed.parent)
        for listed in splits.glob(f"[!.]*/{SEGMENTS}")
        if listed != segments and not paths.keys().isdisjoint(_recordings(listed))
    }
    for folder in sorted(others, key=others.__getitem__):
        if others[folder] > since:
            earlier = earlier.merged(EditedSplit.read(folder, encoding).with_audio(paths), paths)
    return earlier


def _recordings(segments: Path) -> set[str]:
    with suppress(CorpusError):  # a damaged split is made again when it is next used
        return {cut.digest for cut in read_cuts(segments)}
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
    """Return a clip's row in metadata.csv: `id|speaker|text`, or else `id|text|text`."""
    return f"{clip.id}|{clip.speaker or DEFAULT_SPEAKER if speakers else clip.text}|{clip.text}"


def _as_in_row(clip: Cut, row: str, speakers: bool) -> Cut:
    """Return `clip` with the text and speaker that its row now gives, or as removed."""
    cells, speaker = [" ".join(cell.split()) for cell in row.split("|")[1:]], clip.speaker
    if speakers and cells[1:] and (named := cells.pop(0)) != (speaker or DEFAULT_SPEAKER):
        speaker = named
    if not any(cells):
        return replace(clip, reason=REMOVED, corrected=True)
    text = next((cell for cell in reversed(cells) if cell and cell != clip.text), clip.text)
    changed = replace(clip, text=text, speaker=speaker)
    return replace(changed, corrected=clip.corrected or changed != clip)


def _without(cut: Cut, edit: Cut) -> list[Cut]:
    """Return what is left of `cut` outside `edit`: still a clip if it lost only some pause."""
    if not _overlap(cut, edit):
        return [cut]
    sides = replace(cut, end=edit.start), replace(cut, start=edit.end)
    return [
        side
        if side.reason or cut.seconds - side.seconds < 0.1
        else replace(side, reason="overlaps a row that you changed")
        for side in sides
        if side.seconds > 0.2
    ]


def with_corrections(clips: list[Clip], metadata: Path, encoding: str | None) -> list[Clip]:
    """Apply the user's edits to clips that were read from a split's metadata.csv.

    LJSpeech's layout reads only the third column, but here a change to the second counts too.
    """
    if metadata.name == METADATA:
        with suppress(CorpusError):  # then it is not a split, or not in that form any longer
            changed = EditedSplit.read(metadata.parent, encoding).changed
            texts = {cut.id: cut.text for cut in changed}
            return [replace(clip, text=texts.get(clip.id, clip.text)) for clip in clips]
    return clips
