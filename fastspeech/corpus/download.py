"""Downloading a corpus's archive into the cache, and unpacking it there."""

import logging
import shutil
import tarfile
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout
from tqdm import tqdm

from fastspeech.corpus.cache.prepared import building
from fastspeech.errors import CorpusError

log = logging.getLogger(__name__)

_BLOCK = 1 << 20  # bytes
_TIMEOUT_SECONDS = 30
_HEADERS = {"User-Agent": "fastspeech", "Accept-Encoding": "identity"}
_OTHERWISE = "or unpack a copy yourself and set data.path to it"


def download(url: str, sha256: str, root: Path) -> Path:
    """Return the folder under `root` with the tar archive at `url`, fetching it the first time."""
    folder = root / f"corpus-{sha256[:16].lower()}"  # any mirror's copy is the same corpus
    if folder.is_dir():
        return folder
    lock, staging = FileLock(folder.with_suffix(".lock")), folder.with_suffix(".archive")
    try:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.info(f"Another process is downloading to {folder}; waiting for it.")
            lock.acquire()
        if not folder.is_dir():
            archive = _fetch(url, sha256, staging)
            with building(folder) as partial:
                _unpack(archive, partial, url)
            shutil.rmtree(staging)  # with whatever a killed download left in it
    except OSError as error:
        raise CorpusError(
            f"Cannot store the corpus in {root}: {error.strerror or error}. Make room and run "
            "the command again, or set data.cache_dir to a larger disk."
        ) from error
    finally:
        lock.release()
    return folder


def _fetch(url: str, sha256: str, folder: Path) -> Path:
    """Return the verified archive in `folder`. One that an earlier run left whole is used again."""
    import pooch  # on use: training on prepared features runs without it
    from requests import RequestException

    downloader = pooch.HTTPDownloader(
        progressbar=True, chunk_size=_BLOCK, timeout=_TIMEOUT_SECONDS, headers=_HEADERS
    )
    try:
        return Path(pooch.retrieve(url, sha256, "corpus.tar", folder, downloader=downloader))
    except RequestException as error:
        raise CorpusError(
            f"Cannot download {url}: {error}. Check the address and the network and run the "
            f"command again, {_OTHERWISE}."
        ) from error
    except ValueError as error:
        raise CorpusError(
            f"The download of {url} does not have the SHA-256 checksum {sha256}, so it was "
            f"deleted. Check data.sha256 and run the command again, {_OTHERWISE}."
        ) from error


def _unpack(archive: Path, folder: Path, url: str) -> None:
    """Extract plain files inside `folder`, and refuse an archive that holds anything else."""
    # Not pooch.Untar, which on Python 3.11 writes wherever a member's name or link points.
    try:
        with (
            archive.open("rb") as file,
            tqdm.wrapattr(file, "read", archive.stat().st_size, desc="Unpacking") as counted,
            tarfile.open(fileobj=counted, mode="r|*") as tar,
        ):
            tar.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
            for member in tar:
                if member.isdir():
                    continue
                member.name = member.name.replace("\\", "/")
                name = PurePosixPath(member.name)
                if not member.isfile() or name.is_absolute() or ".." in name.parts:
                    raise tarfile.TarError(f"{member.name!r} is not a plain file inside it")
                tar.extract(member, folder, set_attrs=False)
    except (tarfile.TarError, EOFError) as error:
        raise CorpusError(
            f"Cannot unpack {url} as a tar archive: {error}. Check data.url, {_OTHERWISE}."
        ) from error
