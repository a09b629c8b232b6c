"""Fetching a corpus's archive into the cache, once."""

import errno
import hashlib
import http.client
import logging
import shutil
import ssl
import tarfile
import urllib.error
import urllib.request
from pathlib import Path, PurePosixPath
from typing import IO, cast

from filelock import FileLock, Timeout
from tqdm import tqdm

from fastspeech.corpus.cache.prepared import building
from fastspeech.errors import CorpusError

log = logging.getLogger(__name__)

_BLOCK = 1 << 20
_TIMEOUT_SECONDS = 30
_ATTEMPTS = 5
_NETWORK = (
    urllib.error.URLError,
    http.client.HTTPException,
    ConnectionError,
    TimeoutError,
    ssl.SSLError,
)
_OTHERWISE = "or unpack a copy yourself and set data.path to it"


def download(url: str, sha256: str, root: Path) -> Path:
    """The folder under `root` that holds the unpacked tar archive at `url`."""
    folder = root / f"corpus-{sha256[:16].lower()}"  # any mirror's copy is the same corpus
    if folder.is_dir():
        return folder
    lock, archive = FileLock(folder.with_suffix(".lock")), folder.with_suffix(".download")
    try:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.info(f"Another process is downloading to {folder}; waiting for it.")
            lock.acquire()
        if not folder.is_dir():
            log.info(f"Downloading {url} to {folder}")
            _fetch(url, archive, sha256.lower())
            with building(folder) as partial:
                _unpack(archive, partial, url)
            archive.unlink()
    except OSError as error:
        raise CorpusError(
            f"Cannot store the corpus in {root}: {error.strerror or error}. Make room and run "
            "the command again, which carries on, or set data.cache_dir to a larger disk."
        ) from error
    finally:
        lock.release()
    return folder


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fetch(url: str, archive: Path, sha256: str) -> None:
    archive.touch()
    if _digest(archive) == sha256:  # an earlier run stopped while unpacking
        return
    for attempts_left in reversed(range(_ATTEMPTS)):
        before = archive.stat().st_size
        try:
            _append(url, archive)
            break
        except _NETWORK as error:
            kept = archive.stat().st_size
            if not attempts_left or kept <= before:
                raise CorpusError(
                    f"Cannot download {url}: {getattr(error, 'reason', None) or error}. Check the "
                    f"address and the network and run the command again, which carries on from "
                    f"{kept / 1e6:,.0f} MB, {_OTHERWISE}."
                ) from error
            log.warning(f"The connection broke at {kept / 1e6:,.0f} MB; carrying on from there.")
    if (found := _digest(archive)) != sha256:
        archive.unlink()
        raise CorpusError(
            f"The download of {url} has the SHA-256 checksum {found}, not {sha256}, so it was "
            f"deleted. Run the command again, {_OTHERWISE}."
        )


def _append(url: str, archive: Path) -> None:
    """Fetch what `archive` still lacks, or all of it from a server that cannot resume."""
    start = archive.stat().st_size
    headers = {"User-Agent": "fastspeech", **({"Range": f"bytes={start}-"} if start else {})}
    try:
        request = urllib.request.Request(url, headers=headers)
        response = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        if error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is missing; the checksum judges what is there
        raise
    if start and response.status != http.HTTPStatus.PARTIAL_CONTENT:
        log.warning("The server cannot resume a download, so this one starts again.")
        start = 0
    with response, archive.open("ab" if start else "wb") as file:
        rest = response.length or 0
        if rest > (free := shutil.disk_usage(archive.parent).free):
            raise OSError(errno.ENOSPC, f"{rest / 1e6:,.0f} MB to fetch, {free / 1e6:,.0f} MB free")
        total = start + rest if rest else None
        with tqdm(desc="Downloading", initial=start, total=total, unit="B", unit_scale=True) as bar:
            while block := response.read1(_BLOCK):
                bar.update(file.write(block))
        if response.length:
            raise ConnectionError("the connection closed early")


def _unpack(archive: Path, folder: Path, url: str) -> None:
    """Only plain files are made, and only inside `folder`: no links, devices or permissions."""
    try:
        with (
            archive.open("rb") as file,
            tqdm.wrapattr(file, "read", archive.stat().st_size, desc="Unpacking") as counted,
            tarfile.open(fileobj=counted, mode="r|*") as members,
        ):
            for member in members:
                if member.isdir():
                    continue
                name = PurePosixPath(member.name.replace("\\", "/"))
                if not member.isfile() or name.is_absolute() or ".." in name.parts:
                    raise tarfile.TarError(f"{member.name!r} is not a plain file inside it")
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open("wb") as copy:
                    shutil.copyfileobj(cast(IO[bytes], members.extractfile(member)), copy)
    except (tarfile.TarError, EOFError) as error:
        raise CorpusError(
            f"Cannot unpack {url} as a tar archive: {error}. Check data.url, {_OTHERWISE}."
        ) from error
