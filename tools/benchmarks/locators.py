"""Scores the locator matcher against labelled page pairs, or with no argument times it.

Usage: python tools/benchmarks/locators.py [FILE]

docs/locator-matching.md describes the file and the method.
"""

import gzip
import json
import math
import re
import sys
import time
from collections import Counter
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import product

from autofix.heal.ui.matcher import Limits, choose, match, objection, rank

FLOORS = (0.5, 0.6, 0.65, 0.7, 0.8)
GRID = [Limits(*v) for v in product(FLOORS, (0.02, 0.05, 0.1), (500, 1000, 2000))]
FALSE_HEAL_COST = 5  # in correct heals, when limits are chosen


@lru_cache(maxsize=100_000)
def ratio(a, b):
    """Stands in for the edit distances of both tools."""
    return SequenceMatcher(None, a, b, autojunk=False).ratio() if a and b else 0


def shared(a, b):
    a, b = set(a.lower().split()), set(b.lower().split())
    return len(a & b) / max(len(a), len(b), 1)


def same(a, b):
    return bool(a) and a == b


def proportion(a, b):
    return min(a, b) / max(a, b, 1e-9)


def similo(a, b):
    strong = sum(same(a[key], b[key]) for key in ("tag", "id", "name"))
    strong += ratio(a["text"][:60].lower(), b["text"][:60].lower())
    strong += shared(a["neighbour_text"], b["neighbour_text"])
    weak = shared(a["class"], b["class"]) + ratio(a["alt"], b["alt"])
    for key in ("href", "xpath", "id_xpath"):
        weak += ratio(tuple(a[key].split("/")), tuple(b[key].split("/"))) if a[key] else 0
    weak += a["is_button"] == b["is_button"]
    weak += max(0, 1 - math.dist((a["x"], a["y"]), (b["x"], b["y"])) / 100)
    weak += proportion(*(e["width"] * e["height"] for e in (a, b)))
    weak += proportion(*(e["width"] / max(e["height"], 1) for e in (a, b)))
    return 1.5 * strong + 0.5 * weak


def healenium(a, b):
    paths = (tuple(re.findall(r"/([\w-]+)", e["xpath"])) for e in (a, b))
    total = 100 * ratio(*paths) + 100 * same(a["tag"], b["tag"]) + 50 * ratio(a["id"], b["id"])
    total += 40 * shared(a["class"], b["class"]) + 30 * ratio(a["text"][:60], b["text"][:60])
    return total + 10 * sum(same(a[key], b[key]) for key in ("name", "href", "alt"))


def outcome(right, first, picked, picked_without):
    return Counter(
        pairs=1,
        first=first in right,
        correct=picked in right,
        wrong=picked is not None and picked not in right,
        false=picked_without is not None,
    )


def baseline(scores, right, least):
    order = sorted(range(len(scores)), key=lambda i: -scores[i])
    passing = [i for i in order if scores[i] >= least]
    without = (i for i in passing if i not in right)
    return outcome(right, order[0], next(iter(passing), None), next(without, None))


def measure(site):
    """The site's outcomes under each baseline and each choice of limits."""
    page, totals = site["candidates"], {}
    for pair in site["pairs"]:
        old, right = pair["old"], {pair["answer"], *pair["also"]}
        first = rank(old, page)[0]
        rest = [element for i, element in enumerate(page) if i not in right]
        known = [other["old"] for other in site["pairs"]]
        found = {
            "Similo-style (approximation), 0.8": baseline(
                [similo(old, element) / similo(old, old) for element in page], right, 0.8
            ),
            "Healenium-style (approximation), 0.6": baseline(
                [healenium(old, element) / 350 for element in page], right, 0.6
            ),
            "autofix": outcome(right, first, match(old, page), match(old, rest)),
            "autofix, with known": outcome(
                right, first, match(old, page, known=known), match(old, rest, known=known)
            ),
        }
        # Objections do not depend on the limits, so the grid needs only what passes them.
        fitting = {i: element for i, element in enumerate(page) if not objection(old, element)}
        indexes, others = list(fitting), [e for i, e in fitting.items() if i not in right]
        for limits in GRID:
            pick = choose(old, list(fitting.values()), (), limits)
            picked = None if pick is None else indexes[pick]
            found[limits] = outcome(right, first, picked, choose(old, others, (), limits))
        for key, counts in found.items():
            totals.setdefault(key, Counter()).update(counts)
    return totals


def total(sites, key):
    return sum((site[key] for site in sites), Counter())


def best_limits(sites):
    def worth(limits):
        counts = total(sites, limits)
        return counts["correct"] - FALSE_HEAL_COST * (counts["false"] + counts["wrong"])

    return max(GRID, key=worth)


def show(name, counts):
    shares = (counts[key] / counts["pairs"] for key in ("first", "correct", "wrong", "false"))
    print(f"{name:40}{counts['pairs']:6}" + "".join(f"{share:9.1%}" for share in shares))


def evaluate(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        named = {site["site"]: measure(site) for site in map(json.loads, lines)}
    sites = list(named.values())
    print(f"{'':40} pairs    first  correct    wrong    false")
    for key in sites[0]:
        if isinstance(key, str):
            show(key, total(sites, key))
    if len(sites) > 1:
        chosen = [best_limits([other for other in sites if other is not site]) for site in sites]
        held_out = (site[limits] for site, limits in zip(sites, chosen, strict=True))
        show("autofix, limits from the other sites", sum(held_out, Counter()))
        for limits, times in Counter(chosen).most_common():
            print(f"  {times} times {limits}")
    print("\nautofix by least score")
    for floor in FLOORS:
        show(str(floor), total(sites, Limits(floor=floor)))
    print("\nautofix by site")
    for name, site in named.items():
        show(name, site["autofix"])


def row(number, text):
    return {
        "tag": "button",
        "id": f"action-{number}",
        "class": "btn btn-small",
        "text": text,
        "label": text,
        "role": "button",
        "neighbour_text": f"Order {number} placed on Monday by a customer, paid and sent by post",
        "xpath": f"/html[1]/body[1]/main[1]/table[1]/tbody[1]/tr[{number + 1}]/td[4]/button[1]",
        **{"x": 900, "y": 40 * number, "width": 80, "height": 30},
    }


def speed():
    for name, caption in (("all different", "Open the order {}"), ("all alike", "Delete")):
        page = [row(number, caption.format(number)) for number in range(5000)]
        old = page[2500] | {"id": "gone"}
        for function in (match, rank):
            start = time.process_time()
            function(old, page)
            spent = (time.process_time() - start) * 1000
            print(f"{function.__name__:6}5,000 candidates, {name:14}{spent:5.0f} ms of CPU")


if __name__ == "__main__":
    evaluate(sys.argv[1]) if len(sys.argv) > 1 else speed()
