"""A load test of the server: its throughput, its memory and its refusals.

python -m benchmarks.speed.serving
python -m benchmarks.speed.serving runs/mine --clients 16 --minutes 5

It starts a server on loopback, and exits with 1 if a request fails, if a response differs from the
one that its request got alone, or if memory grows by over 5% from the second fifth of the time to
the last.
"""

import base64
import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from itertools import cycle, islice, product
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import openai
import psutil

from benchmarks.helpers.reporting import median_and_range, parser_for
from benchmarks.helpers.server import PCM_BYTES_A_SECOND, server
from benchmarks.helpers.speech import read_sentences
from fastspeech.common.digests import digest

FORMATS = ("mp3", "opus", "aac", "flac", "wav", "pcm")
TRANSPORTS = ("whole", "chunked", "sse")
MOST_GROWTH = 0.05


class SpeechRequest(NamedTuple):
    transport: str
    fields: dict[str, Any]


def make_workload(count: int) -> list[SpeechRequest]:
    """Return requests of one to six sentences, in every format and by every transport."""
    rng, sentences = random.Random(0), read_sentences()
    return [
        SpeechRequest(
            transport,
            {
                "input": " ".join(rng.sample(sentences, rng.randint(1, 6))),
                "speed": round(rng.uniform(0.7, 1.5), 2),
                "response_format": format,
            },
        )
        for transport, format in islice(cycle(product(TRANSPORTS, FORMATS)), count)
    ]


def fetch(client: openai.OpenAI, request: SpeechRequest) -> bytes:
    speech, fields = client.audio.speech, {"model": "tts-1", "voice": "alloy", **request.fields}
    if request.transport == "whole":
        return speech.create(**fields).content
    if request.transport == "chunked":
        with speech.with_streaming_response.create(**fields) as response:
            return response.read()
    with speech.with_streaming_response.create(**fields, stream_format="sse") as response:
        events = [json.loads(line[len("data: ") :]) for line in response.iter_lines() if line]
    return b"".join(base64.b64decode(event.get("audio", "")) for event in events)


def response_digest(client: openai.OpenAI, request: SpeechRequest) -> str:
    return digest(fetch(client, request))


def report_load(
    client: openai.OpenAI,
    process: psutil.Process,
    workload: list[SpeechRequest],
    clients: int,
    seconds: float,
) -> bool:
    """Keep the clients busy and print the figures. Return whether the server passed."""
    as_pcm = (
        SpeechRequest("whole", request.fields | {"response_format": "pcm"}) for request in workload
    )
    lengths = [len(fetch(client, request)) / PCM_BYTES_A_SECOND for request in as_pcm]
    start = time.perf_counter()
    alone = [response_digest(client, request) for request in workload]
    one_client = sum(lengths) / (time.perf_counter() - start)

    def run_client(seed: int) -> list[tuple[str, float, float]]:
        rng, results = random.Random(seed), []
        while (began := time.perf_counter()) < start + seconds:
            index = rng.randrange(len(workload))
            try:
                same = response_digest(client, workload[index]) == alone[index]
                outcome = "same" if same else "different"
            except Exception as error:
                print(repr(error), file=sys.stderr)
                outcome = "failed"
            results.append((outcome, time.perf_counter() - began, lengths[index]))
        return results

    start, memory = time.perf_counter(), []
    with ThreadPoolExecutor(clients) as threads:
        each = threads.map(run_client, range(clients))
        while time.perf_counter() < start + seconds:
            memory.append(process.memory_info().rss / 1e6)
            time.sleep(0.25)
        outcomes, waits, spoken = zip(*(row for rows in each for row in rows), strict=True)
    together = sum(spoken) / (time.perf_counter() - start)
    fifths = [float(np.median(fifth)) for fifth in np.array_split(memory, 5)]
    print(
        f"{clients} clients for {seconds:.0f} s: {len(outcomes):,} requests, "
        f"{outcomes.count('failed')} failed, {outcomes.count('different')} differ from alone\n"
        f"seconds of audio a second: {together:.0f}, which is {together / one_client:.2f} times "
        f"one client's {one_client:.0f}\n"
        f"a response of {median(spoken):.0f} s takes {median_and_range(waits, '.2f')} s\n"
        f"memory in each fifth of the time: {', '.join(f'{m:.0f}' for m in fifths)} MB; "
        f"at most {max(memory):.0f}"
    )
    return set(outcomes) == {"same"} and fifths[-1] <= (1 + MOST_GROWTH) * fifths[1]


def refused(client: openai.OpenAI, name: str, text: str, status: int) -> bool:
    """Time the refusal of a text, and return whether it has this HTTP status."""
    waits = []
    for _ in range(10):
        start = time.perf_counter()
        try:
            fetch(client, SpeechRequest("whole", {"input": text}))
        except openai.APIStatusError as error:
            waits.append(1000 * (time.perf_counter() - start))
            code, body = error.status_code, error.body
        else:
            print(f"{name}: not refused")
            return False
    print(f"{name}: {code} in {median_and_range(waits, '.0f')} ms: {body}")
    return code == status


def report_refusals(client: openai.OpenAI, port: int, capacity: int) -> bool:
    """Return whether oversized requests, and one to a full server, are refused."""
    right = [
        refused(client, "a long text", "word " * 1000, 400),
        refused(client, "10 MB", "word " * 2_000_000, 413),
        refused(client, "hours of breaks", "Hello." + '<break time="300s"/>' * 24, 400),
    ]
    long = json.dumps({"input": "This one takes a while to say. " * 130})
    with ExitStack() as connections:
        for _ in range(capacity):
            connection = connections.enter_context(closing(HTTPConnection("127.0.0.1", port)))
            connection.request(
                "POST", "/v1/audio/speech", long, {"Content-Type": "application/json"}
            )
        time.sleep(0.5)
        right.append(refused(client, "a full server", "Hello.", 429))
    return all(right)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("voice", nargs="?", default="starter")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--requests", type=int, default=90, help="the number of distinct requests")
    parser.add_argument("--threads", default="auto")
    arguments = parser.parse_args()
    capacity, workload = 2 * arguments.clients, make_workload(arguments.requests)
    keys = f"max_requests={capacity}", f"threads={arguments.threads}"
    with server(arguments.voice, *keys) as (process, port):
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="-", max_retries=0)
        passed = [
            report_load(client, process, workload, arguments.clients, 60 * arguments.minutes),
            report_refusals(client, port, capacity),
        ]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
