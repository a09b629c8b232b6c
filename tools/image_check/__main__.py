import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import wave
from http.client import HTTPConnection
from pathlib import Path

from tools.host import ROOT, copy_demo_corpus, install_programs, leave_the_network, require, run
from tools.image_check import stand_in
from tools.image_check.buildah import Buildah

_PROGRAMS = {"buildah": "buildah", "debootstrap": "debootstrap", "ip": "iproute2"}
_PAGES = ("docs/clusters.md", "docs/serving.md")
_USER = 54321  # it has no account
_KEY = "open-sesame"


def _documented(word: str, folder: Path) -> list[str]:
    """Return what follows `docker` in the docs' one command that has this word."""
    text = "".join((ROOT / page).read_text(encoding="utf-8") for page in _PAGES)
    text = text.replace("\\\n", "").replace("$PWD", str(folder))
    text = re.sub(r"\$\(id -[ug]\)", str(_USER), text)
    commands = map(shlex.split, re.findall(r"(?m)^    docker (.*)", text))
    [command] = [words for words in commands if word in words]
    return command


def _check_speaking(buildah: Buildah, folder: Path) -> None:
    def docker_run(word: str, *more: str) -> str:
        output = run(*buildah.run_command([*_documented(word, folder)[1:], *more]))
        buildah("rm", "--all")
        quiet = not re.search(r"(?i)building|not writable|warning|traceback|references on", output)
        require(quiet, f"{word} builds no kernel, and needs no fallback", output)
        return output

    output = docker_run("train", "init_from=null", "precision=fp16_master", "train.max_steps=200")
    require("kernels=native" in output, "it trains with the native kernels", output)
    docker_run("infer")
    with wave.open(str(folder / "work/speech.wav")) as speech:
        require(speech.getnframes() > speech.getframerate() / 2, "the new voice speaks")
    output = docker_run("gpu-check", "DEVICE=cpu", "ONLY=doctor small")
    require(
        "(prebuilt)" in output and "| ok |" in output, "gpu-check's dry run passes there", output
    )
    require((folder / "work/cache/features").is_dir(), "the cache is kept in the mounted folder")
    require(not list(folder.glob("work/**/*.so")), "no compiled library is in it")


def _check_serving(buildah: Buildah, folder: Path) -> None:
    arguments = _documented("serve", folder)[1:]
    arguments[arguments.index("FASTSPEECH_API_KEY")] += f"={_KEY}"
    command = buildah.run_command(arguments)
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            output = ""
            for line in server.stderr or ():
                if "Serving" in (output := output + line):
                    break
            require("Serving" in output and "Building" not in output, "the server starts", output)
            connection = HTTPConnection("127.0.0.1", 8000, timeout=60)
            headers = {"Content-Type": "application/json", "Authorization": f"Bearer {_KEY}"}
            connection.request("POST", "/v1/audio/speech", json.dumps({"input": "Hello."}), headers)
            answer = connection.getresponse()
            is_speech = (
                answer.getheader("Content-Type") == "audio/mpeg" and len(answer.read()) > 2000
            )
            require(is_speech, "it answers with speech")
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def main() -> None:
    install_programs(_PROGRAMS)
    if not shutil.which("micromamba"):
        sys.exit("The stand-in's Python comes from conda-forge. Put micromamba on your PATH.")
    with tempfile.TemporaryDirectory(prefix="image-check-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        buildah = Buildah(folder / "buildah")
        print(f"Making a stand-in for {stand_in.base_name()}.", flush=True)
        stand_in.make(buildah)
        print("Building the Dockerfile.", flush=True)
        output = buildah.build(_documented("build", folder)[1:], ROOT)
        require(
            re.search(r"Wrote \S+/cuda-", output), "the image builds, with the CUDA kernels", output
        )

        copy_demo_corpus(folder / "my_recordings", 40)
        (folder / "work").mkdir()
        os.chown(folder / "work", _USER, _USER)
        leave_the_network()
        _check_speaking(buildah, folder)
        _check_serving(buildah, folder)
    print("image-check passed.")


main()
