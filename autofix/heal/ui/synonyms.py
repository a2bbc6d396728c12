"""Tells whether two names mean the same: by a table of common phrases, then by embeddings."""

import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from typing import Any

from autofix.errors import Outage
from autofix.heal.ui.similarity import split_words

MODEL = "Xenova/all-MiniLM-L6-v2"
MIN_SCORE = 0.68
# A small model puts "Sign up" nearer to "Sign in" than to "Register", so these are not left to it.
_PHRASES = (
    "log in|login|sign in|signin|log on|logon",
    "log out|logout|sign out|signout|log off",
    "sign up|signup|register|create account|create an account",
    "cart|basket|shopping bag",
    "check out|checkout",
    "email address|e mail address|email|e mail",
    "user name|username",
    "zip code|postal code|postcode",
    "settings|preferences",
    "next|continue",
    "close|dismiss",
    "submit|send",
)
# It also puts the values of one scale together: "Monday" and "Friday", "Larger" and "Smaller".
# Two words that are both near one of these are taken for such values.
_VALUES = (
    *("red", "monday", "march", "today", "weekly", "earlier", "three", "second", "english"),
    *("large", "longer", "higher", "faster", "brighter", "louder", "cheaper", "better", "hot"),
    *("left", "north", "vertical", "inside", "male", "mother", "positive", "euro"),
)
_ON_A_SCALE = 0.5
_STOCK = {phrase: row.partition("|")[0] for row in _PHRASES for phrase in row.split("|")}
_ANY_STOCK = re.compile(rf"\b(?:{'|'.join(sorted(_STOCK, key=len, reverse=True))})\b")

Embed = Callable[[str], Any]


def score(one: str, other: str, embed: Embed | None) -> float:
    """Scores from 0 to 1, by only the words that differ, or "First name" would be "Last name"."""
    first, second = _terms(one), _terms(other)
    if first == second:
        return float(bool(first))
    ours, theirs = [t for t in first if t not in second], [t for t in second if t not in first]
    if not (embed and ours and theirs):  # "Delete all" says more than "Delete".
        return 0
    stock = all(any("_" in term for term in side) for side in (ours, theirs))
    if stock or any(re.search(r"\d|^[a-z]$", term) for term in (*ours, *theirs)):
        return 0
    if any(_differ_in_prefix(a, b) for a in ours for b in theirs):
        return 0
    a, b = (embed(" ".join(side).replace("_", " ")) for side in (ours, theirs))
    if a is None or b is None or any(min(a @ v, b @ v) > _ON_A_SCALE for v in map(embed, _VALUES)):
        return 0
    return float(a @ b)


def _differ_in_prefix(a: str, b: str) -> bool:
    """Whether only a prefix differs, as in opposites: internal, external; anmelden, abmelden."""
    return a[-5:] == b[-5:] and not (a.endswith(b) or b.endswith(a))


def _terms(name: str) -> list[str]:
    text = " ".join(split_words(name))
    return _ANY_STOCK.sub(lambda found: _STOCK[found[0]].replace(" ", "_") + "_", text).split()


def load(name: str, timeout: float) -> Embed:
    """Loads the model, or raises `Outage` in time. A download goes on for the next heal."""
    try:
        return _loading(name).result(timeout)
    except Exception as error:
        cause = str(error).partition("\n")[0] or "it is still loading"
        raise Outage(f"the embedding model {name} is unavailable: {cause}") from error


@cache
def _loading(name: str) -> Future[Embed]:
    future: Future[Embed] = Future()

    def work() -> None:
        try:
            future.set_result(_open(name))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def _open(name: str) -> Embed:
    import numpy
    import onnxruntime  # type: ignore[import-untyped]
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(_fetch(name, "tokenizer.json")).compile()
    model = onnxruntime.InferenceSession(_fetch(name, "onnx/model_quantized.onnx"))

    @cache
    def embed(text: str) -> Any:
        ids = numpy.array([tokenizer.encode(text, padding=None).ids])
        if name == MODEL and not text.isascii():  # To it, all words of another script are alike.
            return None
        known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        states = model.run(None, {wanted.name: known[wanted.name] for wanted in model.get_inputs()})
        vector = states[0][0].mean(axis=0)
        return vector / numpy.linalg.norm(vector)

    return embed


def _fetch(name: str, file: str) -> str:
    if Path(name).is_dir():
        return str(Path(name, file))
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(name, file), str):
        return cached
    # Unlike the download, this fails at once where there is no network.
    hub.get_hf_file_metadata(hub.hf_hub_url(name, file), timeout=5)
    return str(hub.hf_hub_download(name, file))
