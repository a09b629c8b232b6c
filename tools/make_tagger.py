"""Train the tagger that helps to read English heteronyms. data/README.md says what it needs.

python -m tools.make_tagger tag WORK      # with spaCy and NLTK
python -m tools.make_tagger train WORK    # with this package
"""

import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.helpers.reporting import parser_for

BOOKS = ("austen", "bryant", "burgess", "carroll", "chesterton", "edgeworth", "melville")
WORDS = 24_000
WIDTH = 32
HIDDEN = 96
EPOCHS = 6
BATCH = 96
_OWN_SENTENCES = ("demo_sentences.txt", "starter_sentences.txt")
Tagged = list[tuple[str, str]]


def texts() -> Iterator[str]:
    from nltk.corpus import gutenberg, masc_tagged, state_union, wordnet

    for synset in wordnet.all_synsets():
        yield from (text[0].upper() + text[1:] + "." for text in synset.examples() if text)
    for words in masc_tagged.sents():
        yield re.sub(r" (?=n't|'\w|[.,;:?!])", "", " ".join(words))
    books = gutenberg.raw([name for name in gutenberg.fileids() if name.startswith(BOOKS)])
    yield from re.split(r"\n\s*\n", books) + state_union.raw().splitlines()
    for name in _OWN_SENTENCES:
        yield from (Path(__file__).parent.parent / "data" / name).read_text().splitlines()


def tag(work: Path) -> None:
    """Write the sentences as words and pauses with their Penn tags, and the word vectors."""
    import spacy

    nlp = spacy.load("en_core_web_md", enable=["tok2vec", "tagger"])
    sentences: list[Tagged] = []
    for document in nlp.pipe((" ".join(text.split()) for text in texts()), batch_size=64):
        sentence: Tagged = []
        sentences.append(sentence)
        for token in document:
            text = token.lower_
            if sentence and re.fullmatch(r"n't|'(?:s|d|m|ll|re|ve)", text):
                sentence[-1] = (sentence[-1][0] + text, "")
            elif text.isalpha() or text[0].isdigit():
                sentence.append((text if text.isalpha() else "seven", token.tag_))
            elif text in (".", "?", "!"):
                sentence.append((text, ""))
                sentences.append(sentence := [])
            elif re.fullmatch(r"[,;:()]|--+", text) and sentence and sentence[-1][0] != ",":
                sentence.append((",", ""))
    sentences = [sentence for sentence in sentences if 3 <= len(sentence) <= 60]
    counts = Counter(word for sentence in sentences for word, _ in sentence)
    words = [word for word, _ in counts.most_common() if nlp.vocab.has_vector(word)][:WORDS]
    (work / "tagged.json").write_text(json.dumps({"words": words, "sentences": sentences}))
    np.save(work / "vectors.npy", np.stack([nlp.vocab.get_vector(word) for word in words]))


def train(work: Path) -> None:
    import torch
    from safetensors.numpy import save_file
    from torch import nn

    from fastspeech.text.g2p.heteronyms import tagger

    tagged = json.loads((work / "tagged.json").read_text())
    words = [*tagger.SPECIAL, *tagged["words"]]
    ids = {word: index for index, word in enumerate(words)}
    classes = {penn: i for i, name in enumerate(tagger.TAGS) for penn in tagger.PENN[name].split()}
    torch.manual_seed(0)
    shuffle = random.Random(0).shuffle
    shuffle(sentences := tagged["sentences"])

    def batches(part: list[Tagged]) -> list[torch.Tensor]:
        """Return batches of `[sentences, 3, length]`: ids, ids as unknown words, and classes."""
        by_length: dict[int, list[list[list[int]]]] = {}
        for sentence in part:
            tokens = [word for word, _ in sentence]
            labels = [-100, *(classes.get(penn, -100) for _, penn in sentence), -100]
            rows = [tagger.encode(tokens, ids), tagger.encode(tokens, ids, unknown=True), labels]
            by_length.setdefault(len(tokens), []).append(rows)
        return [part for rows in by_length.values() for part in torch.tensor(rows).split(BATCH)]

    held_out, training = batches(sentences[:4000]), batches(sentences[4000:])
    vectors = nn.functional.normalize(torch.from_numpy(np.load(work / "vectors.npy")))
    start = torch.pca_lowrank(vectors, WIDTH, niter=8)[0] * len(vectors) ** 0.5
    embedding = nn.Embedding(len(words), WIDTH)
    embedding.weight.data[len(tagger.SPECIAL) :] = start
    gru = nn.GRU(WIDTH, HIDDEN, batch_first=True, bidirectional=True)
    hidden, output = nn.Linear(2 * HIDDEN, HIDDEN), nn.Linear(HIDDEN, len(tagger.TAGS))
    model = nn.ModuleDict({"embedding": embedding, "gru": gru, "hidden": hidden, "output": output})

    def predict(tokens: torch.Tensor, dropout: float = 0.0) -> torch.Tensor:
        """Score each word's class from the states on either side, which have not seen it."""
        before, after = gru(nn.functional.dropout(embedding(tokens), dropout))[0].chunk(2, dim=2)
        around = torch.cat([before[:, :-2], after[:, 2:]], dim=2)
        return output(hidden(around).relu()).transpose(1, 2)

    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 8e-3, EPOCHS * len(training))
    for epoch in range(EPOCHS):
        shuffle(training)
        for known, unknown, labels in (batch.unbind(1) for batch in training):
            forgotten = (torch.rand(known.shape) < 0.1) & (known > 1000)
            scores = predict(torch.where(forgotten, unknown, known), dropout=0.1)
            optimizer.zero_grad()
            (nn.functional.cross_entropy(scores, labels[:, 1:-1], reduction="sum") / 500).backward()
            optimizer.step()
            schedule.step()
        right = sum((predict(b[:, 0]).argmax(1) == b[:, 2, 1:-1]).sum() for b in held_out)
        print(f"Epoch {epoch + 1}: {right / sum((b[:, 2] >= 0).sum() for b in held_out):.1%} right")

    counts = sum(b[:, 2][b[:, 2] >= 0].bincount(minlength=len(tagger.TAGS)) for b in training)
    weights = {name: value.half().numpy() for name, value in model.state_dict().items()}
    steps = (embedding.weight.detach() / tagger.EMBEDDING_STEP).round().clamp(-127, 127)
    weights["embedding.weight"] = steps.char().numpy()
    weights["shares"] = np.asarray(counts, np.float32) / np.sum(np.asarray(counts))
    save_file(weights, tagger.PATH, {"words": " ".join(words)})


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("step", choices=["tag", "train"])
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    {"tag": tag, "train": train}[arguments.step](arguments.work)
